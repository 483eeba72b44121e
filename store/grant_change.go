package store

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/sqlite"
)

// This file has the changes that a grant may not make, even to what it covers:
// those that would widen it, or steer an agent on the host. No refusal here may
// depend on anything outside the grant, or it would show what exists there.

var (
	// Ids are unique in the whole store, so a conflict would show which are taken.
	// And a host that later used the id would write into the grant.
	errChosenID   = fault.Forbiddenf("choosing a new session's id needs the home's token (leave the id out)")
	errNoOwner    = fault.Forbiddenf("the new session would be outside the grant (give it an owner_id, or a channel of the token's scope)")
	errForkScope  = fault.Forbiddenf("the fork would be outside the grant (a scope's token can fork onto one of its channels)")
	errNoChannels = fault.Forbiddenf("this needs a token for the channel's scope, and the grant is for one session")
)

// admitScope refuses a change to the channels or the cursor of any scope but the grant's.
func (g Grant) admitScope(scope string) error {
	scope = cmp.Or(scope, DefaultScope)
	switch {
	case g.SessionID != "":
		return errNoChannels
	case g.Scope != "" && scope != g.Scope:
		return fault.Forbiddenf("the grant is for scope %q, not %.600q", g.Scope, scope)
	}
	return nil
}

// admitSettings checks how a caller describes a new session.
func (g Grant) admitSettings(p CreateSessionParams) error {
	switch {
	case p.ID != "" && g.narrow():
		return errChosenID
	case p.CWD != "":
		return g.require(AccessHome, "setting a cwd")
	case p.Agent != "" || p.Model != "" || p.SystemPrompt != "":
		return g.require(AccessRun, "setting an agent, a model or a system prompt")
	}
	return nil
}

// admitSession checks a new session that has no channel.
func (g Grant) admitSession(p CreateSessionParams) error {
	if p.OwnerID == "" && g.narrow() {
		return errNoOwner
	}
	return g.admitSettings(p)
}

// admitInsert is the last check on any new session. A scope's token has a channel for one with no owner.
func (g Grant) admitInsert(p CreateSessionParams) error {
	switch {
	case p.ID != "" && g.narrow():
		return errChosenID
	case p.OwnerID == "" && g.SessionID != "":
		return errNoOwner
	}
	return nil
}

func (g Grant) admitUpdate(p UpdateSessionParams) error {
	if cmp.Or(p.CWD, p.Agent, p.Model, p.SystemPrompt) == nil {
		return nil
	}
	return g.require(AccessHome, "changing a session's cwd, agent, model or system prompt")
}

// admitFork also makes the fork's key the scope's own, so that it meets nobody else's.
func (s *Store) admitFork(ctx context.Context, p *ForkParams) error {
	g := grantIn(ctx)
	if !g.narrow() {
		return g.admitSettings(CreateSessionParams{CWD: p.CWD})
	}
	if _, err := s.Session(ctx, p.SourceID); err != nil {
		return err
	}
	if g.SessionID != "" || p.Channel == "" {
		return errForkScope
	}
	if err := cmp.Or(g.admitScope(p.Scope), g.admitSettings(CreateSessionParams{ID: p.ID, CWD: p.CWD})); err != nil || p.Key == "" {
		return err
	}
	key, err := json.Marshal([]string{g.Scope, p.Key})
	p.Key = string(key)
	return err
}

// admitMessage comes before a message's earlier turn is looked for.
func admitMessage(tx *sqlite.Tx, p BeginTurnParams) (err error) {
	g := grantOf(tx)
	switch {
	case p.Channel != "":
		err = cmp.Or(g.admitScope(p.Scope), g.admitSettings(p.Session))
	case p.SessionID == "":
		err = g.admitSession(p.Session)
	case g.narrow():
		_, err = findSession(tx, p.SessionID)
	}
	if err != nil || p.FireKey == "" {
		return err
	}
	return admitFireKey(tx, p.FireKey)
}

// admitFireKey keeps a grant to its own tasks' keys. With any other, it could read that fire's reply, or answer in its place.
func admitFireKey(tx *sqlite.Tx, key string) error {
	g := grantOf(tx)
	if !g.narrow() {
		return nil
	}
	fire, found, err := lookUpFire(tx, `f.key = ?`, key)
	switch {
	case err != nil:
		return err
	case !found:
		return fault.Missing{Kind: "fire", ID: key}
	case fire.Agent != "":
		return g.require(AccessHome, "answering a task that has an agent")
	}
	return nil
}

// admitKnownTurn refuses a redelivery whose turn is in a session that has since left the grant.
func admitKnownTurn(tx *sqlite.Tx, turn turnRow) error {
	if turn.ID == "" {
		return nil
	}
	covered, err := covers(tx, turn.Session)
	if err == nil && !covered {
		err = fault.Conflictf("the message was taken before, by a session that is no longer in the grant")
	}
	return err
}

// steeredAgent returns agent if the caller may make it the session's, and have its binding follow a turn.
func steeredAgent(tx *sqlite.Tx, agent string) string {
	if !grantOf(tx).allows(AccessRun) {
		return ""
	}
	return agent
}

// admitTask checks a task that is being added, or that replaces one whose agent was oldAgent.
func admitTask(tx *sqlite.Tx, t CronTask, oldAgent string) error {
	g := grantOf(tx)
	if err := cmp.Or(g.admitTaskAgent(t.Agent), g.admitTaskAgent(oldAgent)); err != nil {
		return err
	}
	switch {
	case t.Scope == "":
		return nil
	case g.SessionID == "" || t.Channel == "":
		return g.admitScope(t.Scope)
	}
	_, err := findChannel(tx, t.channel())
	return err
}

// findTaskToChange is findCronTask for a caller that would pause, resume or remove the task.
func findTaskToChange(tx *sqlite.Tx, id string) (CronTask, error) {
	task, err := findCronTask(tx, id)
	return task, cmp.Or(err, grantOf(tx).admitTaskAgent(task.Agent))
}

// admitTaskAgent refuses to set an agent to work, except the grant's own.
func (g Grant) admitTaskAgent(agent string) error {
	if agent == "" || agent == g.Agent {
		return nil
	}
	return g.require(AccessHome, "a task with an agent")
}

// mayRunClone reports whether the clone of a task may fire. Under a grant, one with an
// agent may only if the fork takes the task's channel, so that it takes the task's place.
func mayRunClone(tx *sqlite.Tx, t CronTask, p ForkParams) bool {
	return grantOf(tx).admitTaskAgent(t.Agent) == nil || t.Channel != "" && t.channel() == channelKeyOf(p.Scope, p.Channel)
}

// admitHandOver keeps a task that a token has added from resuming a namesake with an agent.
func admitHandOver(tx *sqlite.Tx, from, to CronTask) error {
	if !to.Paused || from.Paused || from.Agent == to.Agent {
		return nil
	}
	return grantOf(tx).admitTaskAgent(to.Agent)
}
