package store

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
