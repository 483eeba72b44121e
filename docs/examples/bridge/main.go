// Bridge connects a chat service to an agent. It hands each message to Stemma,
// and posts the replies that "stemma serve" has ready. It keeps no state of its
// own, so it may be killed at any moment, and posts what it missed when it is back.
//
// The chat service here is stdin and stdout. A line of input is a message's
// number, its channel, its author and its text:
//
//	1 general mei I can drive the van.
//	2 general ana @bot Who drives?
//	3 general ana /photo leaf.png What is on this leaf?
//	4 general ana /allow 01JC3Z7Q7K8M9N0P1Q2R3S4T5V
//
// The other commands are /deny ID [REASON], /stop, /undo, /new and /fork CHANNEL.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/stemma-store/stemma/store"
)

// scope keeps this bot's channels and cursor apart from other bots' in the same home.
const scope = "orchard-bot"

var agent = flag.String("agent", "echo", "who answers in a new channel")

type message struct {
	id                    int
	channel, author, text string
}

func main() {
	flag.Parse()
	ctx := context.Background()
	s, err := store.Open(ctx, "", store.Options{})
	orExit(err)
	go postReplies(ctx, s)
	go postApprovals(ctx, s)

	cursor, err := s.Cursor(ctx, scope)
	orExit(err)
	handled, _ := strconv.Atoi(cursor.Value) // it is empty at first
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var m message
		_, _ = fmt.Sscan(lines.Text(), &m.id, &m.channel, &m.author) // a bad line has the id 0
		if fields := strings.SplitN(lines.Text(), " ", 4); len(fields) == 4 && m.id > handled {
			m.text = fields[3]
			if err := handle(ctx, s, m); err != nil {
				post(m.channel, "Sorry: "+err.Error())
			}
			_, err = s.SetCursor(ctx, store.SetCursorParams{Scope: scope, Value: strconv.Itoa(m.id)})
			orExit(err)
		}
	}
}

// handle never waits for an agent. The message's id makes a redelivery add nothing.
func handle(ctx context.Context, s *store.Store, m message) (err error) {
	here, id := store.Target{Scope: scope, Channel: m.channel}, strconv.Itoa(m.id)
	turn := store.BeginTurnParams{Target: here, MessageID: id, Author: m.author}
	command, rest, _ := strings.Cut(m.text, " ")
	arg, more, _ := strings.Cut(rest, " ")
	switch command {
	case "@bot":
		turn.Prompt = rest
		_, err = s.QueueTurn(ctx, store.QueueTurnParams{BeginTurnParams: turn, DefaultAgent: *agent})
	case "/photo": // a real service sends the bytes; here they are a file of the current directory
		photo, err := os.OpenInRoot(".", arg)
		if err != nil {
			return err
		}
		defer photo.Close()
		turn.Prompt, turn.Attach = more, []store.NewAttachment{{Name: arg, Content: photo}}
		_, err = s.QueueTurn(ctx, store.QueueTurnParams{BeginTurnParams: turn, DefaultAgent: *agent})
		return err
	case "/allow", "/deny": // a real bridge first checks that this person may decide
		_, err = s.DecideApproval(ctx, store.DecideApprovalParams{ID: arg, Decision: store.Decision(command[1:]), By: m.author, Reason: more})
	case "/stop":
		_, err = s.CancelTurns(ctx, store.CancelTurnsParams{Target: here, By: m.author})
	case "/undo":
		_, err = s.Rewind(ctx, store.RewindParams{Scope: scope, Channel: m.channel, Turns: 1})
	case "/new":
		_, err = s.ResetChannel(ctx, store.ResetChannelParams{Scope: scope, Channel: m.channel})
	case "/fork":
		channel, err := s.Channel(ctx, scope, m.channel)
		if err != nil {
			return err
		}
		_, err = s.Fork(ctx, store.ForkParams{SourceID: channel.SessionID, Scope: scope, Channel: arg, Key: scope + "/" + id})
		return err
	default: // people talking among themselves, which the agent gets with its next turn
		overheard := store.Entry{Type: store.EntryUserMessage, Author: m.author, Content: m.text, Key: id}
		_, err = s.Append(ctx, store.AppendParams{Scope: scope, Channel: m.channel, Entries: []store.Entry{overheard}})
	}
	return err
}

// postReplies may repeat a post after a crash, so give a real service the turn's id as an idempotency key.
func postReplies(ctx context.Context, s *store.Store) {
	for {
		page, err := s.ListUndelivered(ctx, store.ListUndeliveredParams{Target: store.Target{Scope: scope}, Wait: time.Minute})
		orExit(err)
		for _, turn := range page.Turns {
			if turn.Outcome == store.TurnDone {
				post(turn.Channel, turn.Reply)
			} else {
				post(turn.Channel, "No answer: "+turn.Error)
			}
			_, err := s.AckTurn(ctx, turn.ID)
			orExit(err)
		}
	}
}

// postApprovals reads the feed from its start, so that it also finds those that were asked while the bridge was down.
func postApprovals(ctx context.Context, s *store.Store) {
	for item, err := range s.FollowFeed(ctx, store.FeedParams{After: store.FeedOldest, Scope: scope, Kinds: []store.EventKind{store.EventApprovalRequested}}) {
		orExit(err)
		if a := item.Approval; a != nil && a.State == store.ApprovalPending {
			post(a.Channel, fmt.Sprintf("May I run %s %s? Say /allow %s", a.Tool, a.Arguments, a.ID))
		}
	}
}

func post(channel, text string) { fmt.Printf("#%s %q\n", channel, text) }

// orExit is all the recovery that a bridge needs, given a supervisor to start it again.
func orExit(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
