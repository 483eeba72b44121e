// Package limits holds a real server and the real command to docs/limits.md,
// with their memory capped. The long form also sends the largest inputs that fit.
//
//	go test ./internal/proof/limits -v -long
package limits
