// Package model runs random sequences of calls on a store and on a naive model
// of one, in which a fork is a copy, and requires the same answers and errors.
//
//	go test ./internal/proof/model -v -timeout 30m -long -seed 1
package model
