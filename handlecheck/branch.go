package handlecheck

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/cfg"
)

// This file keeps a walk off paths that cannot happen: those on which a failed
// call made a handle, or one condition was both true and false.

// branches describes a function's conditions.
type branches struct {
	conditions map[ast.Node]ast.Expr // by the node that ends a block
	repeated   []atom                // the tests that are made more than once
}

// An atom is a test with no side effect: x, x == y or x < y.
type atom struct {
	x, y operand
	op   token.Token
}

// An operand is a variable or one of its fields, or else a constant.
type operand struct {
	base *types.Var
	text string
}

// beliefs are the outcomes of the repeated tests, on one path.
type beliefs struct{ known, holds set }

func (w *walk) findBranches() {
	w.conditions = map[ast.Node]ast.Expr{}
	var seen []atom
	var count func(e ast.Expr)
	count = func(e ast.Expr) {
		if a, _, ok := w.atomOf(e); ok {
			if slices.Contains(seen, a) && !slices.Contains(w.repeated, a) {
				w.repeated = append(w.repeated, a)
			}
			seen = append(seen, a)
			return
		}
		switch e := ast.Unparen(e).(type) {
		case *ast.UnaryExpr:
			count(e.X)
		case *ast.BinaryExpr:
			if e.Op == token.LAND || e.Op == token.LOR {
				count(e.X)
				count(e.Y)
			}
		}
	}
	add := func(node, condition ast.Expr) {
		if node != nil {
			w.conditions[node] = condition
			count(condition)
		}
	}
	for n := range ast.Preorder(w.cursor.Node()) {
		for place, from := range assignments(n) {
			if _, ok := w.truthOf(from); ok {
				count(place)
			}
		}
		switch n := n.(type) {
		case *ast.IfStmt:
			add(n.Cond, n.Cond)
		case *ast.ForStmt:
			add(n.Cond, n.Cond)
		case *ast.SwitchStmt:
			for _, clause := range n.Body.List {
				for _, e := range clause.(*ast.CaseClause).List {
					if n.Tag == nil {
						add(e, e)
					} else {
						add(e, &ast.BinaryExpr{X: n.Tag, Op: token.EQL, Y: e})
					}
				}
			}
		}
	}
}

// branch returns the states that can take a block's ith edge.
func (w *walk) branch(block *cfg.Block, i int, s state) []state {
	if len(block.Succs) == 2 && len(block.Nodes) > 0 {
		if condition := w.conditions[block.Nodes[len(block.Nodes)-1]]; condition != nil {
			return w.assume(condition, i == 0, s)
		}
	}
	return []state{s}
}

// assume returns the states in which e has the given truth.
func (w *walk) assume(e ast.Expr, truth bool, s state) []state {
	switch e := ast.Unparen(e).(type) {
	case *ast.UnaryExpr:
		if e.Op == token.NOT {
			return w.assume(e.X, !truth, s)
		}
	case *ast.BinaryExpr:
		if e.Op == token.LAND || e.Op == token.LOR {
			var all []state
			decisive := e.Op == token.LOR // the value of X for which Y is not evaluated
			if truth == decisive {
				all = w.assume(e.X, decisive, s)
			}
			for _, s := range w.assume(e.X, !decisive, s) {
				if len(all) < 64 {
					all = append(all, w.assume(e.Y, truth, s)...)
				}
			}
			return all
		}
	}

	a, negated, ok := w.atomOf(e)
	holds := truth != negated
	if i := slices.Index(w.repeated, a); ok && i >= 0 {
		if s.known.has(i) && s.holds.has(i) != holds {
			return nil
		}
		s.believe(i, holds)
	}
	// tests reports whether e is just v, or compares v with nil.
	tests := func(v *types.Var) bool {
		return v != nil && a.x == operand{v, v.Name()} && (a.op == token.ILLEGAL || a.y == operand{nil, "nil"})
	}
	switch {
	case tests(w.v) && holds:
		s.opened = value{}
	case tests(s.guard) && holds: // ok, or err == nil
		s.guard = nil
	case tests(s.guard), s.guard != nil && w.mentionsVar(e, s.guard) && (holds || !w.matchesError(e)):
		s.fail()
	}
	return []state{s}
}

// matchesError reports whether e is like err == io.EOF or errors.Is(err, target):
// a test that a nil error does not pass. For any other test, either outcome may
// mean failure.
func (w *walk) matchesError(e ast.Expr) bool {
	if test, ok := ast.Unparen(e).(*ast.BinaryExpr); ok {
		return isError(w.info.TypeOf(test.X))
	}
	k, _ := w.resultOf(value{e, 0})
	return k.fn != nil && k.fn.Pkg() != nil && (k.fn.Pkg().Path() == "errors" || k.fn.Pkg().Path() == "os")
}

func (w *walk) atomOf(e ast.Expr) (a atom, negated, ok bool) {
	test, isBinary := ast.Unparen(e).(*ast.BinaryExpr)
	if !isBinary {
		a.x, ok = w.operandOf(e)
		return a, false, ok
	}
	x, okX := w.operandOf(test.X)
	y, okY := w.operandOf(test.Y)
	switch test.Op {
	case token.EQL, token.NEQ:
		if x.base == nil {
			x, y = y, x
		}
		return atom{x, y, token.EQL}, test.Op == token.NEQ, okX && okY
	case token.LSS, token.GEQ:
		return atom{x, y, token.LSS}, test.Op == token.GEQ, okX && okY
	case token.GTR, token.LEQ:
		return atom{y, x, token.LSS}, test.Op == token.LEQ, okX && okY
	}
	return atom{}, false, false
}

func (w *walk) operandOf(e ast.Expr) (operand, bool) {
	o := operand{w.base(e), types.ExprString(ast.Unparen(e))}
	if call, ok := e.(*ast.CallExpr); ok && w.builtin(call) == "len" {
		o.base = w.base(call.Args[0])
	}
	return o, o.base != nil || w.info.Types[e].Value != nil || w.info.Types[e].IsNil()
}

func (b *beliefs) believe(i int, holds bool) {
	b.known |= only(i)
	if b.holds &^= only(i); holds {
		b.holds |= only(i)
	}
}

// forget drops what is known about a variable that is being assigned.
func (w *walk) forget(s *state, v *types.Var) {
	if v == nil {
		return
	}
	if v == s.guard {
		s.guard = nil
	}
	for i, a := range w.repeated {
		if a.x.base == v || a.y.base == v {
			s.known &^= only(i)
			s.holds &^= only(i)
		}
	}
}

// learnConstant notes an assignment of true or false to a flag.
func (w *walk) learnConstant(s *state, place ast.Expr, from value) {
	if truth, ok := w.truthOf(from); ok {
		a, _, _ := w.atomOf(place)
		if i := slices.Index(w.repeated, a); i >= 0 {
			s.believe(i, truth)
		}
	}
}

func (w *walk) truthOf(v value) (truth, ok bool) {
	if c := w.info.Types[v.expr].Value; c != nil && c.Kind() == constant.Bool {
		return constant.BoolVal(c), true
	}
	return false, false
}
