package driver

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/stemma-store/stemma/internal/textio"
	"github.com/stemma-store/stemma/store"
)

// ErrStale matches an [Error] whose native session is Lost.
var ErrStale = errors.New("the native session is gone")

// Error is a turn that failed. Its text holds no credential.
type Error struct {
	Class store.Failure
	// RetryAt is when the provider said to try again. It is zero if it did not.
	RetryAt time.Time
	// Lost says that the native session is gone or unreadable. The agent has
	// then done no work on the prompt.
	Lost bool
	// Refused says that the provider would not take what it was sent, as too long
	// or as malformed. An outage, a rate limit or a login is never that.
	Refused bool

	text string
}

func (e *Error) Error() string { return e.text }

// Is makes a lost session match [ErrStale].
func (e *Error) Is(target error) bool { return target == ErrStale && e.Lost }

func stale(format string, args ...any) error {
	return &Error{Class: store.FailureAgentFailed, Lost: true, text: fmt.Sprintf(format, args...)}
}

// unavailable marks a program that could not be started as it is set up, or has stopped answering.
func unavailable(err error) error {
	return &Error{Class: store.FailureAgentUnavailable, text: err.Error()}
}

// report is what an agent reported about a failure. Only text is always there.
type report struct {
	class   store.Failure // from a code of the agent's own
	status  int           // the provider's HTTP status
	retryAt time.Time
	text    string
}

var (
	// statusText finds an HTTP status where one is given as such, and not any number.
	statusText   = regexp.MustCompile(`(?i)(?:^|\b(?:status|code|http|error)(?:[ _]?code)?\\?"?[:= ]+)([45]\d\d)(?:$|[^\d,.\w]|[,.]\D|\.$)`)
	retryText    = regexp.MustCompile(`(?i)(?:try again|retry|resets?) (?:in|after):? ((?:[\d.]+ ?(?:ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hours?|d|days?) ?)+)\b`)
	durationPart = regexp.MustCompile(`([\d.]+) ?(ms|mil|[smhd])`)

	loginText    = regexp.MustCompile(`(?i)not logged in|no api key|/login|authentication|unauthorized|(invalid|incorrect|missing).(x-)?api.key|api key (is )?(not valid|missing)|token (has |is )?(expired|revoked)|refresh token|(log|sign) ?in again`)
	limitText    = regexp.MustCompile(`(?i)rate.?limit|too many requests|usage.limit|hit your .{0,20}limit|quota|resource.exhausted|credit balance|per min(ute)?\b`)
	contextText  = regexp.MustCompile(`(?i)(prompt|input|request|conversation|message)( is| as)?.too.(long|large)|context.(window|length|limit|overflow)|maximum (context|number of tokens|length)|too many tokens|too large to compact`)
	outageText   = regexp.MustCompile(`(?i)overloaded|high demand|at capacity|unavailable|internal server error|server.error|bad gateway|timed? ?out|(unable to|cannot|could not) connect|connection (error|refused|reset|closed|failed|lost)|econn|enotfound|fetch failed|stream (disconnected|closed|ended)|error sending request`)
	refusalText  = regexp.MustCompile(`(?i)invalid.(request|argument|encrypted.content)|bad request`)
	staleText    = regexp.MustCompile(`(?i)no conversation found|session not found|cannot resume|no rollout found|no (previous )?sessions? found|(requires a valid|invalid) session id`)
	secretName   = regexp.MustCompile(`(?i)key|token|secret|password|credential`)
	secretFormat = regexp.MustCompile(`\b(sk-|gh[opsu]_|github_pat_|eyJ|AIza|ya29\.)[\w.-]{16,}|(?i:\bbearer )[\w.~+/=-]{16,}`)
)

// classify goes by the agent's own code, then by the HTTP status, and last by the wording.
func (r report) classify() *Error {
	if found := statusText.FindStringSubmatch(r.text); found != nil && r.status == 0 {
		r.status, _ = strconv.Atoi(found[1])
	}
	e := &Error{Class: cmp.Or(r.class, classOfStatus(r.status), classOfText(r.text), store.FailureAgentFailed), text: r.text}
	if r.status == http.StatusBadRequest && r.class == "" && e.Class == store.FailureAgentUnavailable {
		e.Class = store.FailureAgentFailed // the provider did answer
	}
	switch e.Class {
	case store.FailureContextFull:
		e.Refused = true
	case store.FailureAgentFailed:
		e.Refused = r.status == http.StatusBadRequest || r.status == http.StatusUnprocessableEntity ||
			r.status == 0 && refusalText.MatchString(r.text)
	case store.FailureRateLimited, store.FailureAgentUnavailable:
		e.RetryAt = cmp.Or(r.retryAt, retryTime(r.text)).UTC()
	}
	return e
}

// classOfStatus leaves a 400 open: providers use it for a full context, a bad key and an empty account too.
func classOfStatus(status int) store.Failure {
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return store.FailureAuthExpired
	case status == http.StatusTooManyRequests, status == http.StatusPaymentRequired:
		return store.FailureRateLimited
	case status == http.StatusRequestEntityTooLarge:
		return store.FailureContextFull
	case status == http.StatusRequestTimeout, status >= http.StatusInternalServerError:
		return store.FailureAgentUnavailable
	}
	return ""
}

// classOfText tries a rate limit before a full context, as both speak of tokens.
func classOfText(text string) store.Failure {
	switch {
	case loginText.MatchString(text):
		return store.FailureAuthExpired
	case limitText.MatchString(text):
		return store.FailureRateLimited
	case contextText.MatchString(text):
		return store.FailureContextFull
	case outageText.MatchString(text) && !refusalText.MatchString(text):
		return store.FailureAgentUnavailable
	}
	return ""
}

var durationUnits = map[string]time.Duration{
	"ms": time.Millisecond, "mil": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour,
}

// retryTime reads words such as "try again in 1m30s" or "retry after 20 seconds".
func retryTime(text string) time.Time {
	found := retryText.FindStringSubmatch(text)
	if found == nil {
		return time.Time{}
	}
	at := time.Now()
	for _, part := range durationPart.FindAllStringSubmatch(strings.ToLower(found[1]), -1) {
		count, _ := strconv.ParseFloat(part[1], 64)
		at = at.Add(time.Duration(count * float64(durationUnits[part[2]])))
	}
	return at
}

// explain gives an error its class if it has none, and names the agent and the way out.
func (r Request) explain(err error) *Error {
	e, ok := errors.AsType[*Error](err)
	refused, isRefusal := errors.AsType[refusal](err)
	switch {
	case ok:
	case isRefusal:
		e = refused.report().classify()
	case errors.Is(err, errDied) && !loginText.MatchString(err.Error()): // its log may speak of anything
		e = &Error{Class: store.FailureAgentFailed}
	default:
		e = report{text: err.Error()}.classify()
	}
	text, name := r.withoutSecrets(inFull(err)), r.Spec.Name
	switch {
	case e.Lost:
		e.text = text
	case e.Class == store.FailureAuthExpired:
		e.text = fmt.Sprintf("agent %q is not logged in: %s (log in with the program itself or set its API key; "+
			`if its login is not kept in a file, set home = "host" under [agents.%s] in config.toml)`, name, text, name)
	default:
		e.text = fmt.Sprintf("agent %q: %s", name, text)
	}
	return e
}

// minSecretBytes keeps a setting such as "1" from being taken for a credential.
const minSecretBytes = 8

// withoutSecrets makes what an agent printed fit to be stored and shown.
func (r Request) withoutSecrets(text string) string {
	for _, secret := range r.Secrets() {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	for _, setting := range r.Environ() {
		if name, value, _ := strings.Cut(setting, "="); len(value) >= minSecretBytes && secretName.MatchString(name) {
			text = strings.ReplaceAll(text, value, "[redacted]")
		}
	}
	text = strings.ToValidUTF8(secretFormat.ReplaceAllString(text, "[redacted]"), "\uFFFD")
	if len(text) > maxErrorBytes {
		// The cause may be at either end.
		head, _ := textio.Cut(text, maxErrorBytes/2)
		skipped, _ := textio.Cut(text, len(text)-maxErrorBytes/2)
		text = head + " … " + text[len(skipped):]
	}
	return text
}
