package store

import "github.com/stemma-store/stemma/internal/fault"

// Failure is the class of a failed turn. It tells a host what to do about it.
type Failure string

// The classes. After the first three of them nothing is lost, and the same native session goes on.
const (
	FailureAuthExpired      Failure = "auth_expired"      // the login is missing, wrong or expired
	FailureRateLimited      Failure = "rate_limited"      // a rate limit or a quota was reached
	FailureAgentUnavailable Failure = "agent_unavailable" // the agent could not be started, or its provider is down
	FailureContextFull      Failure = "context_full"      // the conversation is larger than the model's context
	FailureAgentFailed      Failure = "agent_failed"      // anything else
)

func (f Failure) check() error {
	switch f {
	case "", FailureAuthExpired, FailureRateLimited, FailureAgentUnavailable, FailureContextFull, FailureAgentFailed:
		return nil
	}
	return fault.Invalidf("failure %.64q is not one of auth_expired, rate_limited, agent_unavailable, context_full, agent_failed", f)
}

// failureColumns reads the failure of the turn t. A turn that is taken again keeps the last attempt's, which is not shown.
const failureColumns = `
	iif(t.state = 'failed', coalesce(t.failure, 'agent_failed'), NULL) AS failure,
	iif(t.state = 'failed', t.retry_at, NULL) AS retry_at`
