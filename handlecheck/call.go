package handlecheck

import (
	"go/ast"
	"go/types"
	"iter"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

// A call is a call expression with what is known of its function.
type call struct {
	fn      *types.Func // nil for a function value
	summary *summary    // nil if nothing is known
	args    []value     // the receiver first
}

func (c *checker) resolve(e *ast.CallExpr) call {
	var k call
	if sel, ok := ast.Unparen(e.Fun).(*ast.SelectorExpr); ok && c.isSelection(sel, types.MethodVal) {
		k.args = []value{{sel.X, 0}}
	}
	k.args = append(k.args, c.spread(e.Args...)...)
	if fn, ok := typeutil.Callee(c.info, e).(*types.Func); ok {
		k.fn = fn.Origin()
		k.summary = c.summaryOf(k.fn)
	}
	return k
}

// paramIndex returns the parameter that takes argument i, which may be variadic.
func (k call) paramIndex(i int) int { return min(i, len(k.summary.Params)-1) }

func (k call) isReceiver(i int) bool { return i == 0 && k.fn != nil && k.fn.Signature().Recv() != nil }

// effect returns what the call may do to argument i.
func (k call) effect(i int) effect {
	var e effect
	switch {
	case k.summary != nil:
		e = k.summary.Params[k.paramIndex(i)].Effect
	case !k.isReceiver(i), types.IsInterface(k.fn.Signature().Recv().Type()) && k.fn.Name() != "Close":
		e = keeps
	}
	if k.isReceiver(i) && k.fn.Name() == "Close" {
		e |= closes
	}
	return e
}

// stores yields pairs of arguments. The call may store the second of a pair in
// the first.
func (k call) stores() iter.Seq2[value, value] {
	return func(yield func(holder, held value) bool) {
		if k.summary == nil {
			return
		}
		for i, held := range k.args {
			for j, holder := range k.args {
				if k.summary.Params[k.paramIndex(i)].Into.has(k.paramIndex(j)) && !yield(holder, held) {
					return
				}
			}
		}
	}
}

// resultOf returns the call that gives v, and what is known of that result.
func (c *checker) resultOf(v value) (call, result) {
	e, ok := ast.Unparen(v.expr).(*ast.CallExpr)
	if !ok {
		return call{}, result{}
	}
	k := c.resolve(e)
	if k.summary == nil || v.index >= len(k.summary.Results) {
		return k, result{}
	}
	if callback := k.forwarded(); callback != nil && v.index == 0 {
		return k, result{Fresh: c.returnsFresh(callback)}
	}
	return k, k.summary.Results[v.index]
}

// parameters returns a function's receiver and parameters.
func parameters(fn *types.Func) []*types.Var {
	all := slices.Collect(fn.Signature().Params().Variables())
	if recv := fn.Signature().Recv(); recv != nil {
		return slices.Insert(all, 0, recv)
	}
	return all
}
