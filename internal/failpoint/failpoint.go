// Package failpoint lets a test fail, pause or kill the process at any step of
// a write, and watch the statements that run. Nothing outside tests sets a hook.
package failpoint

import "sync/atomic"

// Committed is the step just after a commit, before its callers are told. A
// hook's error is ignored there. Each statement of a write is a step too, named by its SQL.
const Committed = "committed"

var hook atomic.Pointer[func(step string) error]

// Hit marks a step, and returns the error that it should fail with.
func Hit(step string) error {
	if fn := hook.Load(); fn != nil {
		return (*fn)(step)
	}
	return nil
}

// Set calls fn at every step in this process until unset is called.
func Set(fn func(step string) error) (unset func()) {
	hook.Store(&fn)
	return func() { hook.Store(nil) }
}

var watcher atomic.Pointer[func(query string, args []any)]

// Saw marks a statement that is about to run, in a read or a write.
func Saw(query string, args []any) {
	if fn := watcher.Load(); fn != nil {
		(*fn)(query, args)
	}
}

// Watch calls fn for every statement in this process until stop is called.
func Watch(fn func(query string, args []any)) (stop func()) {
	watcher.Store(&fn)
	return func() { watcher.Store(nil) }
}
