// Package watch tests stemma import --watch as real processes: killed at each step, and several at once.
package watch
