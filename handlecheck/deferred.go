package handlecheck

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// checkDeferredCloses reports results that a deferred Close of v will have
// closed by the time the caller gets them.
func (f *function) checkDeferredCloses(v *types.Var) {
	if f.isShared(v) {
		return
	}
	for _, m := range f.mentionsOf[v] {
		if !m.deferred.Valid() || m.field != "" || m.callee == "Detach" || f.expectsClosed(f.outermost) {
			continue
		}
		at := m.deferred.Node().Pos()
		if slices.ContainsFunc(f.origins[v], func(from value) bool { return from.expr.Pos() > at }) {
			continue // what is returned may be another handle
		}
		// Only a return that is later in the same block must have passed the defer.
		for cur := range m.deferred.Parent().Preorder((*ast.ReturnStmt)(nil)) {
			ret := cur.Node().(*ast.ReturnStmt)
			if ret.Pos() < at || !f.runsHere(cur) {
				continue
			}
			for _, e := range ret.Results {
				if f.closesWith(e, v) {
					f.report(e, "this result is closed before the caller gets it: %s is deferred on %s at line %d", m.callee, v.Name(), f.line(at))
				}
			}
		}
	}
}

// closesWith reports whether e is, or is built around, v or a descendant of v.
func (f *function) closesWith(e ast.Expr, v *types.Var) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		result := f.variable(e)
		return result == v || result != nil && f.wraps(result.Type()) && slices.Contains(f.ancestorsOf(result), v)
	case *ast.UnaryExpr:
		return e.Op == token.AND && f.closesWith(e.X, v)
	case *ast.CompositeLit:
		return slices.ContainsFunc(elements(e), func(e ast.Expr) bool { return f.closesWith(e, v) })
	case *ast.CallExpr:
		return f.wraps(f.typeOf(value{e, 0})) && slices.Contains(f.ancestorsOfResult(value{e, 0}), v)
	}
	return false
}
