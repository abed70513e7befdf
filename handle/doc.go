// Package handle owns native resources, and releases each exactly once, in the
// right order. It needs no C library.
//
// # Owning
//
// [New] pairs a value with the function that releases it. [Own] and [Adopt]
// take over a value that exists already, as do [AdoptCloser] and
// [AdoptReleaser] for the types of existing bindings. [From] adopts straight
// from a constructor's results.
//
// The value can be reached only inside a callback, through [Owned.Use], [Get],
// [Use2], [Use3] or [UseAll]. That is a borrow. It ends when the callback does,
// and the value is never released during it. Do not keep the value afterwards.
//
// # Closing
//
// Every close order is legal. [Owned.Close] refuses new borrows at once, and does
// not wait for those in progress. The value is released when the last of them
// ends. So Close may be called twice, inside Use, or from another goroutine.
// [Owned.Wait] waits for the release. A release is never retried, even if it
// fails or panics.
//
// Closing a [Parent] closes its children, newest first, and a parent is released
// only after all of them. A [Scope] undoes a constructor that fails half way.
//
// # Forgetting
//
// A handle that becomes unreachable is released by the garbage collector,
// children first, and reported through [log/slog] or [OnLeak]. This safety net,
// the backstop, does not run at exit, so it is no substitute for Close. With
// SAFEHANDLE_ORIGINS=1 in the environment, or [TrackOrigins], the report has the
// stack that made the handle. A [Budget] limits native memory, and runs the
// collector when that is used up.
//
// # Locks and threads
//
// Any call into this package may run a release. So if a release takes a lock, do
// not call this package while you hold that lock: borrow first, and lock second.
// For the same reason, do not call it from a driver's callback. The package holds
// none of its own locks while it runs your functions.
//
// For objects that belong to one OS thread, see [Thread]. Package gate helps to
// make the native calls themselves.
package handle
