package handlecheck

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// checkLoans reports borrowed values that the callbacks of a call let escape, or release.
func (c *checker) checkLoans(e *ast.CallExpr) {
	c.eachCallback(e, func(callback ast.Expr, loans []loan) {
		b := &borrowing{checker: c, vars: map[*types.Var]taint{}}
		lender := c.resolve(e).fn.Name()
		if v := c.variable(callback); v != nil {
			callback = c.initialValue(v)
		}
		c.checkNamedCallback(callback, lender)
		switch callback := callback.(type) {
		case *ast.FuncLit:
			b.lend(c.info.TypeOf(callback).(*types.Signature), loans)
			b.checkEscapes(callback, callback.Body, lender)
		case *ast.Ident:
			if fn, ok := c.info.Uses[callback].(*types.Func); ok && c.decls[fn] != nil {
				b.lend(fn.Signature(), loans)
				b.checkEscapes(c.decls[fn], c.decls[fn].Body, lender)
			}
		}
	})
}

func (b *borrowing) checkEscapes(callback ast.Node, body *ast.BlockStmt, lender string) {
	b.pinned = b.mentions(body, func(obj types.Object) bool { return isHandleObject(obj, "Parent") })
	b.propagate(callback)
	b.checkReleases(body, lender)
	escapes := func(at ast.Node, how string) {
		b.report(at, "value borrowed from %s escapes its callback: it is %s", lender, how)
	}
	ast.PreorderStack(body, nil, func(n ast.Node, stack []ast.Node) bool {
		for place, from := range assignments(n) {
			if isBlank(place) || b.taintOf(from) == clean {
				continue
			}
			if v := b.base(place); v == nil || !spanOf(callback).contains(v.Pos()) {
				escapes(place, "stored in "+types.ExprString(place))
			} else if v.Kind() == types.ResultVar && v.Pos() < body.Pos() {
				escapes(place, "returned")
			}
		}
		switch n := n.(type) {
		case *ast.ReturnStmt:
			for _, e := range n.Results {
				if !slices.ContainsFunc(stack, isFuncLit) && b.taintOfExpr(e) != clean && !isErrorValue(b.info.TypeOf(e)) {
					escapes(e, "returned")
				}
			}
		case *ast.SendStmt:
			if b.taintOfExpr(n.Value) != clean && !waitsAfter(body, n) {
				escapes(n, "sent on a channel")
			}
		case *ast.GoStmt, *ast.CallExpr:
			if b.taintOfHolder(b.givenToGoroutine(n)) != clean && !waitsAfter(body, n) {
				escapes(n, "given to a goroutine that the callback does not wait for")
			}
		}
		return true
	})
}

// givenToGoroutine returns the operands of a go statement, or of the Go method
// of a sync.WaitGroup or an errgroup.Group.
func (c *checker) givenToGoroutine(n ast.Node) []ast.Expr {
	switch n := n.(type) {
	case *ast.GoStmt:
		return append(slices.Clone(n.Call.Args), n.Call.Fun)
	case *ast.CallExpr:
		if k := c.resolve(n); k.isReceiver(0) && k.fn.Name() == "Go" && hasMethod(c.info.TypeOf(k.args[0].expr), "Wait") {
			return n.Args
		}
	}
	return nil
}

// isErrorValue reports whether t is an error, which may quote a borrowed value.
func isErrorValue(t types.Type) bool { return t != nil && hasMethod(t, "Error") }

// waitsAfter reports whether body has a receive or a Wait call that runs after
// stmt, and so may be waiting until another goroutine has finished with a loan.
func waitsAfter(body *ast.BlockStmt, stmt ast.Node) (waits bool) {
	ast.PreorderStack(body, nil, func(n ast.Node, stack []ast.Node) bool {
		deferred := slices.ContainsFunc(stack, func(n ast.Node) bool { _, ok := n.(*ast.DeferStmt); return ok })
		if n.Pos() < stmt.End() && !deferred {
			return true
		}
		switch n := n.(type) {
		case *ast.UnaryExpr:
			waits = waits || n.Op == token.ARROW
		case *ast.SelectorExpr:
			waits = waits || n.Sel.Name == "Wait"
		}
		return true
	})
	return waits
}
