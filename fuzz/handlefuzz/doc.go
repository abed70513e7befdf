// Package handlefuzz is the campaign for package handle: random graphs of
// parents, budgets and borrows, compared with a model. It has only tests.
package handlefuzz
