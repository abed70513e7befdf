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
// [Use2], [Use3] or [UseAll]. Such a borrow cannot be forgotten or ended twice,
// and the value is never released during one. It must not outlive the callback.
//
// # Closing
//
// Every close order is legal. [Owned.Close] refuses new borrows at once and
// never waits for those in flight: the last borrower releases. So Close may be
// called twice, inside Use, or from another goroutine. [Owned.Wait] waits for
// the release. A release is never retried, even if it fails or panics.
//
// Closing a [Parent] closes its children, newest first, and a parent is released
// only after all of them. A [Scope] undoes a constructor that fails half way.
//
// # Forgetting
//
// A handle that becomes unreachable is released by the garbage collector,
// children first, and reported through [log/slog] or [OnLeak]. This backstop
// does not run at exit, so it is no substitute for Close. With
// SAFEHANDLE_ORIGINS=1 in the environment, or [TrackOrigins], the report has
// the stack that made the handle. A [Budget] makes native memory count toward
// collection.
//
// # Locks and threads
//
// Borrow first, lock second. Any call into this package may run a release, so
// make none under a lock that a release takes, or in a driver's callback. The
// package holds none of its own locks while it creates, releases or reports.
//
// For objects that belong to one OS thread, see [Thread]. Package gate has the
// lock and the fault point that each native call needs.
package handle
