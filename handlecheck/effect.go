package handlecheck

import (
	"go/ast"
	"go/types"
	"slices"
)

// This file finds what a function does to the sources that an ownership follows.

func (o *ownership) apply(e effect, f flow) {
	for source := range o.direct {
		if f.parts.has(source) {
			o.direct[source] |= e
		} else if f.holds.has(source) {
			o.viaHolder[source] |= e
		}
	}
}

// noteEffects records what n, but not its children, does to the sources.
func (o *ownership) noteEffects(n ast.Node, stack []ast.Node) {
	for place, from := range assignments(n) {
		o.noteStore(place, o.flowOf(from))
	}
	switch n := n.(type) {
	case *ast.SendStmt:
		o.apply(keeps, o.flowOfExpr(n.Value))
	case *ast.ReturnStmt: // from a function literal
		o.apply(keeps, o.holderOf(n.Results))
	case *ast.SelectorExpr:
		if parent, ok := stack[len(stack)-1].(*ast.CallExpr); o.isSelection(n, types.MethodVal) && (!ok || parent.Fun != n) {
			e := call{fn: o.info.Uses[n.Sel].(*types.Func).Origin()}
			e.summary = o.summaryOf(e.fn)
			o.apply(closedLater(e.effect(0)), o.flowOfExpr(n.X))
		}
	case *ast.CallExpr:
		k := o.resolve(n)
		if o.isConversion(n) || o.builtin(n) != "" || onlyInspects(k.fn) {
			return
		}
		for holder, held := range k.stores() {
			o.noteInto(o.flowOf(holder), o.flowOf(held))
		}
		for i, arg := range k.args {
			e := k.effect(i)
			if k.isHandleFunc("Add") && o.isOwnScope(k.args[0].expr) {
				e = closes // on failure; on success Keep gives it back
			}
			if isBestEffort(stack) {
				e &^= uses
			}
			if outlivesCall(stack) {
				e = closedLater(e)
			}
			o.apply(e, o.flowOf(arg))
		}
	}
}

// onlyInspects reports whether fn is known to take any value and keep none.
func onlyInspects(fn *types.Func) bool {
	return fn != nil && fn.Pkg() != nil && slices.Contains([]string{"fmt", "log", "log/slog", "reflect"}, fn.Pkg().Path())
}

// isBestEffort reports whether the stack ends in "if ... { _ = call }", where a
// closed handle does no harm.
func isBestEffort(stack []ast.Node) bool {
	left, _ := sides(stack[len(stack)-1])
	return len(left) == 1 && isBlank(left[0]) &&
		slices.ContainsFunc(stack, func(n ast.Node) bool { _, ok := n.(*ast.IfStmt); return ok })
}

// closedLater returns what the effect e becomes if it may happen after the
// function has returned.
func closedLater(e effect) effect {
	if e&closes != 0 {
		e |= keeps
	}
	return e
}

// outlivesCall reports whether the stack ends in a goroutine or in a function
// literal that is not called on the spot, such as one given to t.Cleanup.
func outlivesCall(stack []ast.Node) bool {
	for i, n := range stack {
		switch n := n.(type) {
		case *ast.GoStmt:
			return true
		case *ast.FuncLit:
			if parent, ok := stack[i-1].(*ast.CallExpr); !ok || parent.Fun != n {
				return true
			}
		}
	}
	return false
}

func (o *ownership) isOwnScope(e ast.Expr) bool {
	v := o.variable(e)
	return o.isLocal(v) && v.Kind() == types.LocalVar && !o.vars[v].foreign && o.vars[v].all() == 0
}

func (o *ownership) noteInto(holder, held flow) {
	for source := range o.into {
		if held.all().has(source) {
			o.into[source] |= holder.parts & o.paramSet()
		}
	}
}

func (o *ownership) noteStore(place ast.Expr, stored flow) {
	base := o.base(place)
	if isBlank(place) || o.isLocal(o.variable(place)) {
		return
	}
	target := o.vars[base]
	o.noteInto(target, stored)
	if !o.isLocal(base) || target.foreign || target.parts&o.paramSet() != 0 || base.Kind() == types.ParamVar || base.Kind() == types.RecvVar {
		o.apply(keeps, flow{parts: stored.parts &^ target.parts, holds: stored.holds &^ target.parts})
	}
	if stored != (flow{}) && o.wraps(o.info.TypeOf(place)) {
		o.apply(reopens, flow{parts: target.parts})
	}
}

// alwaysCloses reports whether the function closes p in a statement that every
// call reaches.
func (o *ownership) alwaysCloses(p *types.Var) bool {
	for _, stmt := range o.body.List {
		if e := unconditionalCall(stmt); e != nil {
			for _, arg := range o.resolve(e).args {
				if o.variable(arg.expr) != p {
					continue
				}
				if action, callee := o.classifyArgument(e, arg.expr); action == ends && callee != "Detach" {
					return true
				}
			}
		}
		for n := range ast.Preorder(stmt) {
			switch left, _ := sides(n); n.(type) {
			case *ast.ReturnStmt, *ast.BranchStmt:
				return false
			default:
				if slices.ContainsFunc(left, func(e ast.Expr) bool { return o.variable(e) == p }) {
					return false
				}
			}
		}
	}
	return false
}

// unconditionalCall returns the call that a statement consists of or starts with.
func unconditionalCall(stmt ast.Stmt) *ast.CallExpr {
	var exprs []ast.Expr
	switch stmt := stmt.(type) {
	case *ast.DeferStmt:
		return stmt.Call
	case *ast.IfStmt:
		return unconditionalCall(stmt.Init)
	case *ast.ExprStmt:
		exprs = []ast.Expr{stmt.X}
	case *ast.AssignStmt:
		exprs = stmt.Rhs
	case *ast.ReturnStmt:
		exprs = stmt.Results
	}
	if len(exprs) != 1 {
		return nil
	}
	e, _ := exprs[0].(*ast.CallExpr)
	return e
}
