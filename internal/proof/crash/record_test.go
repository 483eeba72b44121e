//go:build unix

package crash

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/internal/proof/rig"
	"github.com/stemma-store/stemma/store"
)

// sdkHost sends keyed writes to one list, of records or of items, and sends again the one that got no answer.
type sdkHost struct {
	read string // the route that returns the list
	// write returns the nth request, and the list after it.
	write func(n int, list []string) (rig.Op, []string)
	done  int
	list  []string
}

// numberedValues has no uuids, so only a key can keep them from being doubled. Some are too many for one commit.
func numberedValues(n int) (values []string) {
	count := 2
	if n%7 == 3 {
		count = 1001
	}
	for i := range count {
		values = append(values, fmt.Sprintf(`{"type":"x","n":%d,"i":%d}`, n, i))
	}
	return values
}

func writeRecords(n int, list []string) (rig.Op, []string) {
	records := numberedValues(n)
	body := fmt.Appendf(nil, `{"project":"p","native_id":"s","subpath":"a","key":"%d","records":[%s]}`, n, strings.Join(records, ","))
	return rig.Op{Route: "POST /v1/records", Body: body}, slices.Concat(list, records)
}

func writeItems(n int, list []string) (rig.Op, []string) {
	op, items, keep := rig.Op{Route: "POST /v1/sessions/chat/items"}, numberedValues(n), max(0, len(list)-1)
	if n%3 == 2 {
		op.Body = fmt.Appendf(nil, `{"action":"pop","key":"%d"}`, n)
		return op, list[:keep]
	}
	op.Body = fmt.Appendf(nil, `{"action":"replace_suffix","operation_id":"%d","expected":[%s],"items":[%s]}`, n, strings.Join(list[keep:], ","), strings.Join(items, ","))
	return op, slices.Concat(list[:keep], items)
}

func (s *sdkHost) step(run rig.Runner) error {
	op, after := s.write(s.done, s.list)
	_, err := run(op)
	if err == nil {
		s.done, s.list = s.done+1, after
	}
	return err
}

func (s *sdkHost) stored(t *testing.T, run rig.Runner) (list []string) {
	for next := ""; ; {
		body, err := run(rig.Op{Route: s.read + "page=" + next})
		require.NoError(t, err)
		var page struct {
			Records, Items []json.RawMessage
			Next           string
		}
		require.NoError(t, json.Unmarshal(body, &page))
		for _, value := range append(page.Records, page.Items...) {
			list = append(list, string(value))
		}
		next = page.Next
		if next == "" {
			return list
		}
	}
}

// TestKillsAmongRecordsAndItems requires each write to be whole or absent after a kill, and its retry to leave it there once.
func TestKillsAmongRecordsAndItems(t *testing.T) {
	t.Parallel()
	h, r := rig.NewHome(t), rig.Rand(0)
	hosts := []*sdkHost{
		{read: "GET /v1/records?project=p&native_id=s&subpath=a&", write: writeRecords},
		{read: "GET /v1/sessions/chat/items?", write: writeItems},
	}
	for range rig.Size(3, 40) {
		server := h.Serve()
		var working sync.WaitGroup
		for _, host := range hosts {
			require.NoError(t, host.step(server.Run))
		}
		for _, host := range hosts {
			working.Go(func() {
				var err error
				for err == nil {
					err = host.step(server.Run)
				}
				assert.ErrorIs(t, err, rig.ErrNoAnswer)
			})
		}
		time.Sleep(time.Duration(r.Int64N(int64(50 * time.Millisecond)))) // the moment of the kill; nothing waits on it
		server.Kill()
		working.Wait()

		s := h.Recover()
		run := h.InProcess(s)
		for _, host := range hosts {
			_, whole := host.write(host.done, host.list)
			if got := host.stored(t, run); !slices.Equal(got, host.list) {
				require.Equal(t, whole, got, "%s: neither whole nor absent", host.read)
			}
			require.NoError(t, host.step(run))
			require.Equal(t, whole, host.stored(t, run), host.read)
		}
		require.NoError(t, s.Close())
	}
}

// TestAKilledSplice must never leave the history dropped from and not added to.
func TestAKilledSplice(t *testing.T) {
	t.Parallel()
	template := rig.NewHome(t)
	_, err := template.Run(rig.State{}.Append("a", "old", 3))
	require.NoError(t, err)
	splice := rig.Op{Args: []string{"splice", "a", "new", "--drop", "2", "--key", "k"}}
	history := func(t *testing.T, s *store.Store) (texts string) {
		for e, err := range s.History(t.Context(), store.HistoryParams{SessionID: "a"}) {
			require.NoError(t, err)
			texts += e.Content
		}
		return texts
	}
	for _, n := range rig.Sample(rig.Distinct(template.Clone(t).Steps(splice)), 4) {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			h := template.Clone(t)
			_, err := h.KillAt(n).Run(splice)
			require.ErrorIs(t, err, rig.ErrNoAnswer)
			s := h.Recover()
			require.Contains(t, []string{"old.0.old.1.old.2.", "old.0.new"}, history(t, s))
			_, err = h.Run(splice)
			require.NoError(t, err)
			require.Equal(t, "old.0.new", history(t, s))
		})
	}
}
