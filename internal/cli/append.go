package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/stemma-store/stemma/internal/api"
	"github.com/stemma-store/stemma/internal/fault"
	"github.com/stemma-store/stemma/internal/jsonio"
	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

func (a *app) appendCommand() *cobra.Command {
	var (
		p     store.AppendParams
		entry store.Entry
		jsonl bool
	)
	cmd := &cobra.Command{
		Use:   "append [ID] [TEXT]",
		Short: "Add to a session's history, and print each entry's id",
		Long: `Add an entry whose content is TEXT, or else all of stdin. With --jsonl, add a
batch from stdin, all or none: a JSON entry a line, as 'history --json' prints them.

With --channel in place of ID, the channel is opened if need be. A user message
with an --author may be added while a turn runs, and then follows that turn.`,
		Example: `  stemma append harvest --create "When do we pick?"
  stemma append --channel C042 --author Mei "I can drive the van."
  stemma append harvest --type agent_message --key reply-1 "On Friday."
  echo '{"type":"tool_call","tool_name":"weather","tool_call_id":"c1"}' | stemma append harvest --jsonl`,
		RunE: a.withStore(func(ctx context.Context, s *store.Store, args []string) (err error) {
			args, err = takeTarget(&p.SessionID, p.Channel, args, 1)
			if err != nil {
				return err
			}
			switch {
			case jsonl && len(args) > 0:
				return fault.Invalidf("--jsonl reads stdin, and takes no TEXT")
			case jsonl:
				p.Entries, err = a.readEntries()
			default:
				entry.Content, err = a.textArg(args, 0, "TEXT")
				p.Entries = []store.Entry{entry}
			}
			if err != nil {
				return err
			}
			result, err := s.Append(ctx, p)
			for e, err := range each(result.Entries, err) {
				if err := a.print(e, err, e.ID); err != nil {
					return err
				}
			}
			return nil
		}),
	}
	channelFlags(cmd, &p.Scope, &p.Channel)
	entryFlags(cmd, &entry)
	cmd.Flags().BoolVar(&jsonl, "jsonl", false, "read a batch of entries from stdin")
	for _, name := range []string{"type", "role", "author", "key", "time", "tool", "call-id", "status", "operation-id", "first-kept", "payload", "input-tokens", "output-tokens", "cost"} {
		cmd.MarkFlagsMutuallyExclusive("jsonl", name)
	}
	cmd.Flags().BoolVar(&p.Create, "create", false, "create the session if it does not exist")
	cmd.Flags().StringVar(&p.ParentID, "parent", "", "append under this `entry`, as a new branch")
	expectHeadFlag(cmd, &p.ExpectHead)
	cmd.Flags().StringVar(&p.Model, "model", "", "set the session's model in the same commit")
	cmd.Flags().StringVar(&p.Provider, "provider", "", "set the session's provider in the same commit")
	tokenFlag(cmd, &p.Token)
	return cmd
}

func expectHeadFlag(cmd *cobra.Command, into **string) {
	optionalFlag(cmd, into, "expect-head", "fail unless the head is this `entry` (\"\" for no history)")
}

func entryFlags(cmd *cobra.Command, e *store.Entry) {
	cmd.Flags().StringVar((*string)(&e.Type), "type", string(store.EntryUserMessage), "user_message, agent_message, thinking, tool_call, tool_result, compaction or other")
	cmd.Flags().StringVar(&e.Role, "role", "", "the entry's role (default by its type)")
	authorFlag(cmd, &e.Author)
	cmd.Flags().StringVar(&e.Key, "key", "", "an idempotency key, which makes a retry add nothing")
	cmd.Flags().TimeVar(&e.Time, "time", time.Time{}, []string{time.RFC3339Nano}, "when it happened, in RFC 3339 (default now)")
	cmd.Flags().StringVar(&e.ToolName, "tool", "", "the tool's name")
	cmd.Flags().StringVar(&e.ToolCallID, "call-id", "", "the tool call's id")
	cmd.Flags().StringVar(&e.ToolStatus, "status", "", "the tool call's status, such as complete or error")
	cmd.Flags().StringVar(&e.OperationID, "operation-id", "", "the host's id for the operation")
	cmd.Flags().StringVar(&e.FirstKept, "first-kept", "", "for a compaction, the first `entry` that its summary does not replace")
	jsonFlag(cmd, &e.Payload, "payload", "the provider's own `JSON`")
	usageFlags(cmd, &e.Usage)
}

// readEntries reads a batch from stdin, within the same limits as a request.
func (a *app) readEntries() (entries []store.Entry, _ error) {
	size := 0
	for line, err := range textio.Lines(textio.NewReader(a.stdin), api.MaxRequestBytes) {
		if err != nil {
			return nil, fmt.Errorf("stdin: %w", err)
		}
		size += len(line.Text)
		if size > api.MaxRequestBytes {
			return nil, fault.TooLargef("stdin is over the limit of %d bytes for one batch (split it, or use stemma import)", api.MaxRequestBytes)
		}
		if len(entries) == api.MaxRequestItems {
			return nil, fault.TooLargef("stdin is over the limit of %d entries for one batch (split it, or use stemma import)", api.MaxRequestItems)
		}
		var e store.Entry
		err = jsonio.Unmarshal(line.Text, &e)
		if err == nil {
			err = e.Validate()
		}
		if err != nil {
			return nil, fmt.Errorf("stdin, line %d: %w", line.Number, err)
		}
		entries = append(entries, e)
	}
	return entries, nil
}
