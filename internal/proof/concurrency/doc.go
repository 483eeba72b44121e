// Package concurrency checks what processes and goroutines that share a home
// see of each other, and that a closed store leaves nothing behind.
//
//	go test ./internal/proof/concurrency -v -timeout 30m -long -seed 1
package concurrency
