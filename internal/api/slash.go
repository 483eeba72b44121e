package api

import (
	"net/url"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
)

// hiddenSlash stands in for the id "/" while a request is routed, because the
// mux takes a segment of just %2F for a trailing slash. No id holds a control character.
const hiddenSlash = "\x00/"

func hideSlashes(u *url.URL) {
	if u.RawPath == "" {
		return
	}
	segments := strings.Split(u.EscapedPath(), "/")
	for i, segment := range segments {
		if strings.EqualFold(segment, "%2F") {
			segments[i] = url.PathEscape(hiddenSlash)
		}
	}
	u.RawPath = strings.Join(segments, "/")
	u.Path, _ = url.PathUnescape(u.RawPath) // it is made of valid escapes
}

func restoreSlashes(ctx huma.Context, next func(huma.Context)) {
	r, _ := humago.Unwrap(ctx)
	for _, param := range ctx.Operation().Parameters {
		if param.In == "path" && r.PathValue(param.Name) == hiddenSlash {
			r.SetPathValue(param.Name, "/")
		}
	}
	next(ctx)
}
