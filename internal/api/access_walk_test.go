package api

import (
	"bufio"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stemma-store/stemma/store"
)

// names gives the words in capitals, such as SESSION, the ids of one tenant's things.
type names map[string]string

func (n names) fill(text string) string {
	for word, id := range n {
		text = strings.ReplaceAll(text, word, id)
	}
	return text
}

// unfill puts the words back, the longest id first, as a fire's key holds its task's id.
func (n names) unfill(text string) string {
	for _, word := range slices.SortedFunc(maps.Keys(n), func(a, b string) int { return len(n[b]) - len(n[a]) }) {
		text = strings.ReplaceAll(text, n[word], word)
	}
	return text
}

// absent returns names for which nothing exists.
func (n names) absent() names {
	none := names{}
	for word := range n {
		none[word] = "no-" + strings.ToLower(word)
	}
	none["CURSOR"] = n["CURSOR"] // it must be well formed
	return none
}

// theirContent is in every text that the other tenant has stored.
const theirContent = "quince"

// furnishTheirs stores one of everything, in a session of another scope.
func furnishTheirs(ts *testServer) names {
	n := names{"SESSION": "their-session", "SCOPE": "their-scope", "CHANNEL": "their-channel", "ENTRY": "their-entry", "CWD": "their-directory", "LOG": "their-log"}
	type answer struct {
		ID, Token, Cursor string
		TurnID            string `json:"turn_id"`
		Fires             []struct{ Key, Token string }
	}
	send := func(route, body string) (a answer) {
		got := ts.do(n.fill(route), n.fill(body))
		require.Less(ts.t, got.status, 300, got.body)
		require.NoError(ts.t, json.Unmarshal([]byte(got.body), &a))
		return a
	}
	send("POST /v1/sessions", `{"id":"SESSION","title":"quince","cwd":"CWD"}`)
	send("POST /v1/sessions", `{"id":"quince-child","owner_id":"SESSION"}`)
	send("POST /v1/sessions", `{"id":"quince-idle","cwd":"CWD"}`)
	send("POST /v1/sessions/SESSION/entries", `{"entries":[{"id":"ENTRY","type":"user_message","content":"shared word, and a quince"}]}`)
	send("PUT /v1/channels/CHANNEL?scope=SCOPE", `{"session_id":"SESSION","label":"quince"}`)
	send("PUT /v1/cursors/SCOPE", `{"value":"quince"}`)
	send("PUT /v1/sessions/SESSION/bindings/echo", `{"native_id":"quince"}`)
	send("PUT /v1/sessions/SESSION/files/notes", `quince`)
	send("POST /v1/sessions/SESSION/fork", `{"id":"quince-fork","key":"the-key"}`)
	send("POST /v1/records", `{"project":"p","native_id":"LOG","records":[{"type":"user","uuid":"u","message":{"content":"a word on quince"}}]}`)
	send("PUT /v1/channels/quince?scope=SCOPE", `{"session_id":"LOG"}`)
	n["CURSOR"] = send("GET /v1/records?project=p&native_id=LOG", ``).Cursor
	n["TOKEN"] = send("POST /v1/tokens", `{"session_id":"SESSION","name":"quince"}`).ID
	n["TASK"] = send("POST /v1/sessions/SESSION/cron", `{"in_seconds":0.05,"prompt":"quince","scope":"SCOPE","channel":"CHANNEL"}`).ID
	fire := send("POST /v1/cron/claim", `{"wait_seconds":60,"lease_seconds":3600}`).Fires[0]
	n["FIRE"], n["CLAIM"] = fire.Key, fire.Token
	send("POST /v1/sessions/SESSION/cron", `{"in_seconds":0.05,"prompt":"a quince that is due"}`)
	send("POST /v1/turns/end", `{"reply":"quince","token":"`+send("POST /v1/turns", `{"session_id":"SESSION","prompt":"quince","fire_key":"FIRE","message_id":"m"}`).Token+`"}`)
	send("POST /v1/turns/"+send("POST /v1/run", `{"session_id":"SESSION","prompt":"quince","detach":true}`).TurnID+"/cancel", `{"by":"quince"}`)
	turn := send("POST /v1/turns", `{"scope":"SCOPE","channel":"CHANNEL","prompt":"quince","message_id":"m","lease_seconds":3600}`)
	n["TURN"], n["LEASE"] = turn.ID, turn.Token
	n["APPROVAL"] = send("POST /v1/approvals", `{"token":"LEASE","tool":"quince"}`).ID
	send("POST /v1/run", `{"session_id":"SESSION","prompt":"quince","detach":true}`)
	return n
}

const lastWord = "the last word"

// furnishMine returns the tokens of a tenant that has one session, on one channel.
func furnishMine(ts *testServer) map[string]string {
	call[store.Channel](ts, 200, "POST /v1/channels/my-channel/open?scope=my-scope", `{"session":{"id":"mine"}}`)
	call[store.AppendResult](ts, 201, "POST /v1/sessions/mine/entries", `{"entries":[{"type":"user_message","content":"`+lastWord+`"}]}`)
	return map[string]string{
		"session": ts.newToken(`{"session_id":"mine","access":"run"}`).Secret,
		"scope":   ts.newToken(`{"scope":"my-scope","access":"run"}`).Secret,
	}
}

func (ts *testServer) newToken(body string) store.CreatedToken {
	return call[store.CreatedToken](ts, http.StatusCreated, "POST /v1/tokens", body)
}

// as makes a request with a token. Of the feed, which does not end, it reads what is there.
func (ts *testServer) as(token, route, body string) reply {
	ts.t.Helper()
	response := ts.open(token, route, strings.NewReader(body))
	defer response.Body.Close()
	var text strings.Builder
	if response.Request.URL.Path != "/v1/feed" || response.StatusCode != http.StatusOK {
		_, err := io.Copy(&text, response.Body)
		require.NoError(ts.t, err)
		return reply{response.StatusCode, response.Header, text.String()}
	}
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		text.WriteString(lines.Text() + "\n")
		emptyPage := lines.Text() == "" && !strings.Contains(text.String(), "data:")
		if emptyPage || strings.Contains(lines.Text(), lastWord) || strings.Contains(lines.Text(), "their-") {
			break
		}
	}
	return reply{response.StatusCode, response.Header, text.String()}
}

func (ts *testServer) open(token, route string, body io.Reader) *http.Response {
	ts.t.Helper()
	r := ts.request(route, body)
	r.Header.Set("Authorization", "Bearer "+token)
	response, err := ts.Client().Do(r)
	require.NoError(ts.t, err)
	return response
}

// dump returns every table but the search index, which a search brings up to date.
func (ts *testServer) dump() map[string][][]any {
	query := func(sql string) [][]any {
		result, err := ts.store.Query(ts.t.Context(), store.QueryParams{SQL: sql, Timeout: time.Minute})
		require.NoError(ts.t, err)
		return result.Rows
	}
	tables := map[string][][]any{}
	for _, row := range query(`SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE '%search%' AND name NOT LIKE 'sqlite%'`) {
		tables[row[0].(string)] = query(`SELECT * FROM ` + row[0].(string))
	}
	return tables
}

// documented is an operation as the OpenAPI document has it.
type documented struct {
	OperationID string
	Access      store.Access `json:"x-stemma-access"`
	Parameters  []struct{ Name, In string }

	method, path string
}

func (ts *testServer) operations() (all []documented) {
	paths := call[struct {
		Paths map[string]map[string]documented
	}](ts, http.StatusOK, documentRoute, "").Paths
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		for _, method := range slices.Sorted(maps.Keys(paths[path])) {
			o := paths[path][method]
			o.method, o.path = strings.ToUpper(method), path
			if o.OperationID != "health" {
				all = append(all, o)
			}
		}
	}
	return all
}

var pathWords = strings.NewReplacer(
	"sessions/{id}", "sessions/SESSION", "turns/{id}", "turns/TURN", "tasks/{id}", "tasks/TASK", "approvals/{id}", "approvals/APPROVAL",
	"tokens/{id}", "tokens/TOKEN", "{channel}", "CHANNEL", "{scope}", "SCOPE", "{entry}", "ENTRY", "{agent}", "echo", "{path}", "notes")

var queryWords = map[string]string{"session_id": "SESSION", "owner_id": "SESSION", "session": "LOG", "scope": "SCOPE", "channel": "CHANNEL", "turn_id": "TURN"}

const anEntry = `"entries":[{"type":"user_message","content":"x","author":"x"}]`

// queries and bodies make an operation's request valid. The ids in its path and query come from the document.
var (
	queries = map[string][]string{
		"list-sessions": {"", "include_children=true&archived=include"}, "get-lineage": {"", "family=true"}, "search": {"q=word", "q=quince&files=true&rewound=true", "q=word&cwd=CWD"},
		"follow-feed": {"after=oldest"}, "read-feed": {"after=oldest"}, "list-waiting-turns": {"queued=true", "undelivered=true"},
		"list-approvals": {"", "all=true"}, "next-cron-times": {"expr=@daily&from=2030-01-01T00:00:00Z"}, "delete-session": {"", "missing_ok=true"},
		"list-records": {"project=p&native_id=LOG"}, "delete-records": {"project=p&native_id=LOG"}, "list-record-logs": {"", "native_id=LOG"},
	}
	bodies = map[string][]string{
		"create-session":         {`{"id":"SESSION"}`, `{"owner_id":"SESSION"}`},
		"update-session":         {`{"title":"x"}`},
		"append-entries":         {`{` + anEntry + `}`, `{"create":true,` + anEntry + `}`, `{"token":"LEASE",` + anEntry + `}`},
		"append-channel-entries": {`{` + anEntry + `}`},
		"splice-session":         {`{"drop":1}`, `{"create":true,"key":"k",` + anEntry + `}`},
		"change-items":           {`{"action":"pop"}`, `{"action":"add","items":[{"role":"user","content":"x"}]}`},
		"append-records":         {`{"project":"p","native_id":"LOG","records":[{"type":"x"}]}`, `{"project":"p","native_id":"LOG","subpath":"s","records":[{"type":"x"}]}`},
		"put-record-summary":     {`{"project":"p","native_id":"LOG","name":"n","cursor":"CURSOR","data":{}}`},
		"rewind-session":         {`{"turns":1}`},
		"rewind-channel":         {`{"turns":1}`},
		"get-context":            {`{"prompt":"x"}`},
		"fork-session":           {`{"key":"the-key"}`, `{"scope":"my-scope","channel":"my-channel"}`},
		"set-channel":            {`{"label":"x"}`, `{"session_id":"mine"}`, `{"label":"x","expect_session":""}`},
		"set-cursor":             {`{"value":"x"}`, `{"value":"x","expect":""}`},
		"begin-turn":             turnBodies(""),
		"run":                    slices.Concat(turnBodies(""), turnBodies(`,"detach":true`)[:3], []string{`{"prompt":"x","continue_in":"CWD"}`}),
		"compact":                {`{"session_id":"SESSION","no_wait":true}`, `{"scope":"SCOPE","channel":"CHANNEL","no_wait":true}`},
		"cancel-turns":           {`{"session_id":"SESSION"}`, `{"scope":"SCOPE","channel":"CHANNEL"}`},
		"renew-turn":             {`{"token":"LEASE"}`},
		"end-turn":               {`{"token":"LEASE"}`},
		"request-approval":       {`{"token":"LEASE","tool":"x"}`},
		"check-tool":             {`{"token":"LEASE","step":"1","call_id":"1","tool":"x"}`},
		"set-tool-result":        {`{"token":"LEASE","call_id":"1","result":"x"}`},
		"add-cron-task":          {`{"expr":"@daily","prompt":"x"}`},
		"claim-fires":            {`{}`, `{"session_id":"SESSION"}`, `{"scope":"SCOPE"}`},
		"renew-fire":             {`{"token":"CLAIM"}`},
		"ack-fire":               {`{"token":"CLAIM"}`},
	}
)

func turnBodies(more string) (bodies []string) {
	for _, target := range []string{
		`"session_id":"SESSION","message_id":"m"`, `"scope":"SCOPE","channel":"CHANNEL","message_id":"m"`,
		`"session":{"id":"SESSION"}`, `"session_id":"mine","fire_key":"FIRE"`,
	} {
		bodies = append(bodies, `{"prompt":"x","no_wait":true,`+target+more+`}`)
	}
	return bodies
}

type attempt struct{ route, body string }

// attempts names the other tenant's things in each way that the operation allows.
func (o documented) attempts() (all []attempt) {
	filters := []string{""}
	for _, p := range o.Parameters {
		if word := queryWords[p.Name]; p.In == "query" && word != "" {
			filters = append(filters, p.Name+"="+word)
		}
	}
	if strings.Contains(o.path, "{channel}") {
		filters = []string{"scope=SCOPE"}
	}
	orEmpty := func(list []string) []string { return append(list, "")[:max(len(list), 1)] }
	for _, filter := range filters {
		for _, query := range orEmpty(queries[o.OperationID]) {
			for _, body := range orEmpty(bodies[o.OperationID]) {
				all = append(all, attempt{o.method + " " + pathWords.Replace(o.path) + "?" + query + "&" + filter, body})
			}
		}
	}
	return all
}

// mixed has requests about the token's own things that name another's.
var mixed = []attempt{
	{"PUT /v1/channels/my-channel?scope=my-scope", `{"session_id":"SESSION"}`},
	{"POST /v1/channels/new/open?scope=my-scope", `{"session":{"id":"SESSION"}}`},
	{"POST /v1/channels/new/open?scope=my-scope", `{"session":{"owner_id":"SESSION"}}`},
	{"POST /v1/sessions", `{"id":"SESSION","owner_id":"mine"}`},
	{"POST /v1/sessions/mine/fork", `{"scope":"SCOPE","channel":"CHANNEL"}`},
	{"POST /v1/sessions/mine/fork", `{"id":"SESSION","scope":"my-scope","channel":"new"}`},
	{"POST /v1/sessions/mine/fork", `{"at":"ENTRY","scope":"my-scope","channel":"new","key":"the-key"}`},
	{"POST /v1/sessions/mine/entries", `{"parent_id":"ENTRY",` + anEntry + `}`},
	{"POST /v1/sessions/mine/entries", `{"token":"LEASE",` + anEntry + `}`},
	{"POST /v1/sessions/mine/rewind", `{"entry_id":"ENTRY"}`},
	{"GET /v1/sessions/mine/entries/ENTRY", ``},
	{"GET /v1/sessions/mine/entries?after=ENTRY", ``},
	{"POST /v1/sessions/mine/cron", `{"expr":"@daily","prompt":"x","scope":"SCOPE","channel":"CHANNEL"}`},
	{"POST /v1/sessions/mine/cron", `{"expr":"@daily","prompt":"x","scope":"SCOPE"}`},
	{"POST /v1/sessions/mine/cron", `{"expr":"@daily","prompt":"x","tags":{"sessionId":"SESSION"}}`},
}

// TestEveryRouteWithAForeignToken requires that naming another tenant's things
// gets just the answer that naming nothing would, shows none of them, and changes nothing.
func TestEveryRouteWithAForeignToken(t *testing.T) {
	ts := newRunServer(t)
	theirs := furnishTheirs(ts)
	tokens, absent := furnishMine(ts), theirs.absent()
	before := ts.dump()
	try := func(token string, a attempt) reply {
		got, want := ts.as(token, theirs.fill(a.route), theirs.fill(a.body)), ts.as(token, absent.fill(a.route), absent.fill(a.body))
		assert.Equal(t, want.status, got.status, a)
		assert.Equal(t, absent.unfill(want.body), theirs.unfill(got.body), a)
		assert.NotContains(t, got.body, theirContent, a)
		for _, id := range theirs {
			if !strings.Contains(theirs.fill(a.route+a.body), id) {
				assert.NotContains(t, got.body, id, a)
			}
		}
		return got
	}
	operations := ts.operations()
	require.Greater(t, len(operations), 90)
	for _, token := range tokens {
		for _, o := range operations {
			for _, a := range o.attempts() {
				got := try(token, a)
				if o.Access == store.AccessHome {
					assert.Equal(t, http.StatusForbidden, got.status, a)
				} else {
					assert.Contains(t, []int{200, 204, 403, 404, 409}, got.status, "give %s a valid request, in queries or bodies: %s", o.OperationID, got.body)
				}
			}
		}
		for _, a := range mixed {
			assert.GreaterOrEqual(t, try(token, a).status, http.StatusBadRequest, a)
		}
	}
	assert.Equal(t, before, ts.dump())

	// The walk is of use only if these requests do reach what they name.
	owner := ts.newToken(theirs.fill(`{"scope":"SCOPE","access":"read"}`)).Secret
	for _, o := range operations {
		if a := o.attempts()[0]; o.Access == store.AccessRead && o.OperationID != "follow-feed" && o.OperationID != "watch-turn" {
			got := ts.as(owner, theirs.fill(a.route), theirs.fill(a.body))
			assert.Equal(t, http.StatusOK, got.status, "%v: %s", a, got.body)
		}
	}
}

func TestEachAccessReachesOnlyItsRoutes(t *testing.T) {
	ts := newRunServer(t)
	theirs := furnishTheirs(ts)
	ofTurn, err := ts.store.CreateTurnToken(t.Context(), theirs["LEASE"])
	require.NoError(t, err)
	reader, writer := ts.newToken(theirs.fill(`{"scope":"SCOPE","access":"read"}`)), ts.newToken(theirs.fill(`{"scope":"SCOPE"}`))
	before := ts.dump()
	var declared []string
	for _, o := range ts.operations() {
		refused := map[store.Access][]string{store.AccessRead: {ofTurn}, store.AccessWrite: {ofTurn, reader.Secret}}[o.Access]
		if refused == nil {
			refused = []string{ofTurn, reader.Secret, writer.Secret}
		}
		a := o.attempts()[0]
		for _, token := range refused {
			assert.Equal(t, http.StatusForbidden, ts.as(token, theirs.fill(a.route), theirs.fill(a.body)).status, a)
		}
		if o.Access == store.AccessRead {
			assert.True(t, o.method == http.MethodGet || o.OperationID == "get-context", "%s may write", o.OperationID)
		}
		if o.Access != store.AccessHome {
			declared = append(declared, o.OperationID)
		}
	}
	assert.Equal(t, before, ts.dump())
	assert.ElementsMatch(t, slices.Concat(slices.Collect(maps.Values(needs))...), declared, "needs names an operation that does not exist")
	assert.Equal(t, store.AccessHome, needOf("a-new-operation"))
}
