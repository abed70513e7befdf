// Package cltest runs clx under package malloc. It holds only tests, apart from
// clx's own so that those run on the ordinary allocator.
package cltest
