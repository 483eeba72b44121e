//go:build linux

package limits

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// TestEveryRouteIsClosedWithoutTheToken goes through the whole server, so the
// console, which stands before the API, cannot let anything by either.
func TestEveryRouteIsClosedWithoutTheToken(t *testing.T) {
	t.Parallel()
	s := serve(t)
	var document struct {
		Paths map[string]map[string]struct{}
	}
	require.NoError(t, json.Unmarshal([]byte(s.must("GET /openapi.json", "")), &document))
	require.Greater(t, len(document.Paths), 30)
	document.Paths["/metrics"] = map[string]struct{}{"get": {}}
	document.Paths["/v1/not-a-route"] = map[string]struct{}{"get": {}}

	routes := 0
	for path, methods := range document.Paths {
		want := http.StatusUnauthorized
		if path == "/healthz" {
			want = http.StatusOK
		}
		for method := range methods {
			routes++
			route := strings.ToUpper(method) + " " + regexp.MustCompile(`{.*?}`).ReplaceAllString(path, "s")
			for _, header := range []http.Header{
				{},
				{"Authorization": {"Bearer"}},
				{"Authorization": {"Bearer " + s.Token[1:]}},
				{"Authorization": {"Bearer " + s.Token + "x"}},
				{"Authorization": {"Basic " + s.Token}},
				{"Cookie": {"token=" + s.Token}},
			} {
				r := s.Request(t.Context(), route, nil)
				r.Header = header
				reply, err := s.Send(r)
				require.NoError(t, err)
				assert.Equal(t, want, reply.Status, "%s with %v", route, header)
			}
		}
	}
	t.Logf("%d routes", routes)
	s.must("GET /v1/sessions/s", "")
}
