// Package soak loads a real server over HTTP, overloads it, and stops it under load.
//
//	go test ./internal/proof/soak -run Soak -v -timeout 20m -long
package soak
