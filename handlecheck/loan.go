package handlecheck

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"
)

// A taint says how much of a value is borrowed.
type taint uint8

const (
	clean     taint = iota
	borrowed        // the value, but not the plain data in it
	container       // its elements and fields as well
)

// A borrowing follows borrowed values through the variables of one function.
type borrowing struct {
	*checker
	vars map[*types.Var]taint
	// native counts any unsafe.Slice as borrowed. That is how a wrapper makes
	// the mapped slice that it lends.
	native bool
	// pinned says that the callback makes a child handle, which keeps its
	// parent's value valid. The child's wrapper may then hold that value.
	pinned bool
}

// lend marks the parameters of a callback that are lent to it.
func (b *borrowing) lend(callback *types.Signature, loans []loan) {
	for _, l := range loans {
		if l.Arg < callback.Params().Len() {
			b.vars[callback.Params().At(l.Arg)] = borrowed
			if l.Elements {
				b.vars[callback.Params().At(l.Arg)] = container
			}
		}
	}
}

// propagate taints the variables declared in fn that are given borrowed values.
func (b *borrowing) propagate(fn ast.Node) {
	for changed := true; changed; {
		changed = false
		add := func(v *types.Var, t taint) {
			if v != nil && spanOf(fn).contains(v.Pos()) && t > b.vars[v] {
				b.vars[v], changed = t, true
			}
		}
		for n := range ast.Preorder(fn) {
			for place, from := range assignments(n) {
				if v := b.variable(place); v != nil {
					add(v, b.taintOf(from))
				} else if b.taintOf(from) != clean && b.vars[b.base(place)] == clean {
					add(b.base(place), container)
				}
			}
			if loop, ok := n.(*ast.RangeStmt); ok && loop.Value != nil {
				add(b.variable(loop.Value), b.taintOfPart(loop.Value, loop.X))
			}
		}
	}
}

func (b *borrowing) taintOfExpr(e ast.Expr) taint { return b.taintOf(value{e, 0}) }

func (b *borrowing) taintOf(v value) taint {
	e := ast.Unparen(v.expr)
	if e, ok := e.(*ast.CallExpr); ok {
		return b.taintOfCall(e, v)
	}
	if v.index > 0 {
		return clean
	}
	switch e := e.(type) {
	case *ast.Ident:
		return b.vars[b.variable(e)]
	case *ast.SelectorExpr:
		if b.isSelection(e, types.MethodVal) {
			return b.taintOfExpr(e.X)
		}
		if b.isSelection(e, types.FieldVal) && b.taintOfExpr(e.X) != clean && isRawMemory(b.info.TypeOf(e)) {
			return borrowed
		}
	case *ast.IndexExpr:
		return b.taintOfPart(e, e.X)
	case *ast.SliceExpr:
		return b.taintOfExpr(e.X)
	case *ast.TypeAssertExpr:
		return b.taintOfExpr(e.X)
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return max(b.taintOfExpr(e.X), b.vars[b.base(e.X)])
		}
	case *ast.CompositeLit:
		if !b.pinned || !b.wraps(b.info.TypeOf(e)) {
			return b.taintOfHolder(elements(e))
		}
	case *ast.FuncLit:
		if b.captures(e) {
			return borrowed
		}
	}
	return clean
}

func (b *borrowing) taintOfPart(e, whole ast.Expr) taint {
	if t := b.taintOfExpr(whole); t == container || t == borrowed && isRawMemory(b.info.TypeOf(e)) {
		return borrowed
	}
	return clean
}

func (b *borrowing) taintOfHolder(parts []ast.Expr) taint {
	if slices.ContainsFunc(parts, func(e ast.Expr) bool { return b.taintOfExpr(e) != clean }) {
		return container
	}
	return clean
}

func (b *borrowing) taintOfCall(e *ast.CallExpr, v value) taint {
	if b.isConversion(e) {
		if copies(b.info.TypeOf(e.Args[0]), b.info.TypeOf(e)) {
			return clean
		}
		return b.taintOfExpr(e.Args[0])
	}
	_, r := b.resultOf(v)
	switch builtin := b.builtin(e); {
	case b.native && (builtin == "Slice" || r.Native):
		return borrowed
	case slices.Contains([]string{"Add", "Slice", "SliceData", "String"}, builtin):
		return b.taintOfExpr(e.Args[0])
	case builtin == "append" && !e.Ellipsis.IsValid():
		return max(b.taintOfExpr(e.Args[0]), b.taintOfHolder(e.Args[1:]))
	case builtin == "append" && b.taintOfExpr(e.Args[1]) == container:
		return container
	case builtin == "append":
		return b.taintOfExpr(e.Args[0])
	}
	return clean
}

// captures reports whether n mentions a borrowed variable from outside it.
func (b *borrowing) captures(n ast.Node) bool {
	return b.mentions(n, func(obj types.Object) bool {
		v, _ := obj.(*types.Var)
		return b.vars[v] != clean && !spanOf(n).contains(v.Pos())
	})
}

// isRawMemory reports whether a field of type t probably points into the native
// resource, and not to ordinary Go data.
func isRawMemory(t types.Type) bool {
	return isRawPointer(t) || t != nil && types.Identical(t.Underlying(), types.NewSlice(types.Typ[types.Byte]))
}

// isRawPointer reports whether t is unsafe.Pointer or a pointer to a C type.
func isRawPointer(t types.Type) bool {
	if t == nil {
		return false
	}
	switch u := t.Underlying().(type) {
	case *types.Basic:
		return u.Kind() == types.UnsafePointer
	case *types.Pointer:
		named := namedOf(u)
		return named != nil && strings.HasPrefix(named.Obj().Name(), "_Ctype_")
	}
	return false
}

// copies reports whether a conversion makes plain data that shares no memory.
func copies(from, to types.Type) bool {
	_, fromSlice := from.Underlying().(*types.Slice)
	switch to := to.Underlying().(type) {
	case *types.Array:
		return fromSlice
	case *types.Basic:
		return fromSlice || to.Info()&types.IsFloat != 0
	case *types.Slice:
		return !fromSlice
	}
	return false
}

// inferLoans adds to s what fn lends to its callbacks.
func (c *checker) inferLoans(s *summary, fn *types.Func, decl *ast.FuncDecl) {
	b := &borrowing{checker: c, vars: map[*types.Var]taint{}, native: true}
	params := parameters(fn)
	lends := func(callback ast.Expr, loans ...loan) {
		if i := slices.Index(params, c.variable(callback)); i >= 0 {
			s.Params[i].Lends = append(s.Params[i].Lends, loans...)
		}
	}
	if lendsAnID(fn) {
		s.Params[1].Lends = []loan{{Arg: 0}}
	}
	for n := range ast.Preorder(decl.Body) {
		if e, ok := n.(*ast.CallExpr); ok {
			c.eachCallback(e, func(callback ast.Expr, loans []loan) {
				lends(callback, loans...)
				if lit, ok := callback.(*ast.FuncLit); ok {
					b.lend(c.info.TypeOf(lit).(*types.Signature), loans)
				}
			})
		}
	}
	b.propagate(decl)
	// A raw pointer that comes out of a borrow is lent, wherever it was kept.
	inBorrow := slices.ContainsFunc(s.Params, func(p param) bool { return p.Effect&uses != 0 })
	ast.PreorderStack(decl.Body, nil, func(n ast.Node, stack []ast.Node) bool {
		switch n := n.(type) {
		case *ast.CallExpr:
			for i, arg := range n.Args {
				if t := c.info.TypeOf(arg); inBorrow && isRawPointer(t) || b.taintOfExpr(arg) != clean && !c.wraps(t) {
					lends(n.Fun, loan{Arg: i})
				}
			}
		case *ast.ReturnStmt:
			for i, v := range values(n.Results, len(s.Results)) {
				_, isSlice := fn.Signature().Results().At(i).Type().Underlying().(*types.Slice)
				if isSlice && !slices.ContainsFunc(stack, isFuncLit) && b.taintOf(v) == borrowed {
					s.Results[i].Native = true
				}
			}
		}
		return true
	})
}

// eachCallback calls f for each argument of e that is lent something.
func (c *checker) eachCallback(e *ast.CallExpr, f func(callback ast.Expr, loans []loan)) {
	k := c.resolve(e)
	if k.summary == nil {
		return
	}
	for i, arg := range k.args {
		if loans := k.summary.Params[k.paramIndex(i)].Lends; len(loans) > 0 {
			f(ast.Unparen(arg.expr), loans)
		}
	}
}
