package console

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/fault"
)

const (
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	maxFormBytes = 1 << 20
	formTimeout  = time.Minute
)

// guard refuses what another site could make a browser send.
func (c *console) guard(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(next, maxFormBytes))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cache-Control", "no-store")
		if !c.answersTo(r.Host) {
			http.Error(w, "The console does not answer to this host name. Use localhost or an IP address, or give the name to stemma serve --console-host.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// answersTo keeps out DNS rebinding, which needs a name that a stranger controls.
func (c *console) answersTo(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	isName := func(allowed string) bool { return strings.EqualFold(name, (&url.URL{Host: allowed}).Hostname()) }
	_, err := netip.ParseAddr(name)
	return err == nil || isName("localhost") || slices.ContainsFunc(c.Hosts, isName)
}

func readForm(w http.ResponseWriter, r *http.Request) error {
	if r.ContentLength != 0 { // net/http lifts the deadline at the end of the body
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(formTimeout)) // not every writer has one
	}
	if err := r.ParseForm(); err != nil {
		return fault.Invalidf("the request could not be read: %w", err)
	}
	return nil
}
