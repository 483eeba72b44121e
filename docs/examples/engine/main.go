// Engine is a host with an agent loop of its own. It takes a turn in which the
// model repeats its tool calls, and then forks the session with the plan and the
// cron task that those calls made.
//
// It needs no arguments and no model, and works in a home that it then removes.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"strings"

	"github.com/stemma-store/stemma/store"
)

type call struct{ tool, arguments string }

// script stands in for a model. Each step is the tool calls of one response.
var script = [][]call{
	{{"forecast", `{"place":"orchard","days":7}`}, {"forecast", `{"days":7.0, "place":"orchard"}`}},
	{{"forecast", `{"place":"orchard","days":7}`}},
	{{"write_plan", `{"text":"Pick on Friday."}`}, {"schedule", `{"cron":"0 7 * * 1-5","text":"Post the forecast"}`}},
}

type engine struct{ store *store.Store }

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	home, err := os.MkdirTemp("", "engine")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	s, err := store.Open(ctx, home, store.Options{})
	if err != nil {
		return err
	}
	defer s.Close()
	e := engine{s}

	if _, err := s.CreateSession(ctx, store.CreateSessionParams{ID: "harvest"}); err != nil {
		return err
	}
	if err := e.takeTurn(ctx, "harvest", "Plan the harvest."); err != nil {
		return err
	}

	// One commit holds the history, the files and a clone of the cron task. The key makes a retry safe.
	if _, err := s.Fork(ctx, store.ForkParams{SourceID: "harvest", ID: "rainy", Key: "what-if-it-rains"}); err != nil {
		return err
	}
	// From here on, neither sees what the other changes.
	if err := e.writePlan(ctx, "rainy", "Pick on Monday."); err != nil {
		return err
	}
	return errors.Join(e.describe(ctx, "harvest"), e.describe(ctx, "rainy"))
}

func (e engine) takeTurn(ctx context.Context, session, prompt string) error {
	turn, err := e.store.BeginTurn(ctx, store.BeginTurnParams{Target: store.Target{SessionID: session}, Prompt: prompt})
	if err != nil {
		return err
	}
	ctx, release := e.store.KeepTurn(ctx, turn)
	defer release()

	end := store.EndTurnParams{Token: turn.Token}
	end.Reply, err = e.loop(ctx, turn)
	if err != nil {
		end.Error = err.Error()
	}
	_, endErr := e.store.EndTurn(context.WithoutCancel(ctx), end)
	return errors.Join(err, endErr)
}

// loop answers the model's tool calls until it has a reply.
func (e engine) loop(ctx context.Context, turn store.BegunTurn) (reply string, err error) {
	for step, calls := range script {
		for i, c := range calls {
			id := fmt.Sprintf("call-%d-%d", step+1, i+1)
			check, err := e.runOnce(ctx, turn, strconv.Itoa(step), id, c)
			if err != nil {
				return "", err
			}
			result := store.ToolResult(id, c.tool, check.Result) // which ends with any reminder
			if check.Failed {
				result.ToolStatus = store.ToolError
			}
			entries := []store.Entry{store.ToolCall(id, c.tool, c.arguments), result}
			if _, err := e.store.Append(ctx, store.AppendParams{SessionID: turn.SessionID, Token: turn.Token, Entries: entries}); err != nil {
				return "", err
			}
			if check.Stop {
				return "", errors.New("the model is going round in circles")
			}
		}
	}
	return "We pick on Friday.", nil
}

// runOnce runs a call, unless an identical one in the same step has the result already.
func (e engine) runOnce(ctx context.Context, turn store.BegunTurn, step, id string, c call) (store.ToolCheck, error) {
	check, err := e.store.CheckTool(ctx, store.CheckToolParams{
		SessionID: turn.SessionID, Token: turn.Token, Step: step, CallID: id, Tool: c.tool, Arguments: c.arguments,
	})
	if err != nil {
		return check, err
	}
	if !check.Run {
		fmt.Printf("%s %s shares the result of %s: %s\n", id, c.tool, check.DuplicateOf, check.Result)
		return check, nil
	}

	// This is the place to ask for permission, so that a duplicate never asks.
	output, failure := e.runTool(ctx, turn.SessionID, c)
	if failure != nil {
		output = failure.Error()
	}
	check, err = e.store.SetToolResult(ctx, store.SetToolResultParams{
		SessionID: turn.SessionID, Token: turn.Token, CallID: id, Result: output, Failed: failure != nil,
	})
	fmt.Printf("%s %s ran: %s\n", id, c.tool, check.Result)
	return check, err
}

func (e engine) runTool(ctx context.Context, session string, c call) (string, error) {
	var args struct{ Cron, Text string }
	if err := json.Unmarshal([]byte(c.arguments), &args); err != nil {
		return "", err
	}
	switch c.tool {
	case "forecast":
		return "Dry until Sunday.", nil
	case "write_plan":
		return "Written.", e.writePlan(ctx, session, args.Text)
	case "schedule":
		_, err := e.store.AddCronTask(ctx, store.AddCronTaskParams{SessionID: session, Expr: args.Cron, Prompt: args.Text})
		return "Scheduled.", err
	}
	return "", fmt.Errorf("there is no tool %q", c.tool)
}

func (e engine) writePlan(ctx context.Context, session, text string) error {
	_, err := e.store.PutFile(ctx, store.PutFileParams{SessionID: session, Path: "plan.md", Content: strings.NewReader(text)})
	return err
}

func (e engine) describe(ctx context.Context, id string) error {
	session, err := e.store.Session(ctx, id)
	if err != nil {
		return err
	}
	fmt.Printf("\n%s has %d entries, %d of them inherited\n", id, session.Entries, session.InheritedEntries)

	file, err := e.store.OpenFile(ctx, id, "plan.md")
	if err != nil {
		return err
	}
	plan, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	fmt.Printf("  %s: %s\n", file.Path, plan)

	page, err := e.store.ListCronTasks(ctx, store.ListCronTasksParams{SessionID: id})
	for _, task := range page.Tasks {
		fmt.Printf("  cron %q: %s (a clone: %t)\n", task.Expr, task.Prompt, task.ClonedFrom != "")
	}
	return err
}
