package driver

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stemma-store/stemma/store"
)

func TestAFailuresClass(t *testing.T) {
	const (
		auth, limit, full = store.FailureAuthExpired, store.FailureRateLimited, store.FailureContextFull
		outage, failed    = store.FailureAgentUnavailable, store.FailureAgentFailed
	)
	for _, c := range []struct {
		report  report
		class   store.Failure
		refused bool
	}{
		// A code beats a status, and a status beats the words.
		{report{class: limit, status: 400, text: "prompt is too long"}, limit, false},
		{report{status: 503, text: "the authentication service is down"}, outage, false},
		{report{status: 429, text: "invalid_request_error: request too large"}, limit, false},
		{report{text: "API Error: 529 context window service overloaded"}, outage, false},
		{report{text: "unexpected status 401 Unauthorized"}, auth, false},
		{report{text: `{"error":{"code":403,"message":"no"}}`}, auth, false},
		{report{text: "413 payload"}, full, true},

		// A 400 can mean many things.
		{report{status: 400, text: "prompt is too long: 429 tokens > 401 maximum"}, full, true},
		{report{status: 400, text: "Your credit balance is too low"}, limit, false},
		{report{status: 400, text: "API key not valid"}, auth, false},
		{report{status: 400, text: "messages.500: this tool is unavailable"}, failed, true},
		{report{text: "API Error: 400 tool_use without tool_result"}, failed, true},
		{report{text: `{"error":{"code":"invalid_encrypted_content"}}`}, failed, true},

		// Numbers that are no status.
		{report{text: "would exceed the rate limit of 400,000 input tokens per minute"}, limit, false},
		{report{text: "Error: 400,000 rows at main.js:401 (exit status 1)"}, failed, false},

		{report{status: 404, text: "no such model"}, failed, false},
		{report{text: "connect ECONNREFUSED 127.0.0.1:1"}, outage, false},
		{report{text: "Segmentation fault"}, failed, false},
	} {
		got := c.report.classify()
		assert.Equal(t, c.class, got.Class, c.report.text)
		assert.Equal(t, c.refused, got.Refused, c.report.text)
	}
}

func TestTheTimeToRetry(t *testing.T) {
	for text, wait := range map[string]time.Duration{
		"Rate limit reached. Please try again in 20m30s.":   20*time.Minute + 30*time.Second,
		"usage limit: try again in 2 days 3 hours":          51 * time.Hour,
		"429 Too Many Requests; retry after 600.5 seconds.": 600 * time.Second,
	} {
		assert.WithinDuration(t, time.Now().Add(wait), report{text: text}.classify().RetryAt, 20*time.Second, text)
	}
	assert.Zero(t, report{text: "rate limit: try again in a moment"}.classify().RetryAt)
	assert.Zero(t, report{text: "not logged in; try again in 5s"}.classify().RetryAt)
}
