package handlecheck

import (
	"go/ast"
	"go/token"
	"go/types"
	"iter"
	"slices"

	"golang.org/x/tools/go/types/typeutil"
)

// A span is a stretch of source.
type span struct{ start, end token.Pos }

func spanOf(n ast.Node) span { return span{n.Pos(), n.End()} }

func (s span) contains(pos token.Pos) bool { return s.start <= pos && pos < s.end }

// A value is an expression, or one result of a call that has several.
type value struct {
	expr  ast.Expr
	index int
}

// values spreads a lone expression that has n values.
func values(exprs []ast.Expr, n int) []value {
	all := make([]value, 0, n)
	for i := range n {
		if len(exprs) == n {
			all = append(all, value{exprs[i], 0})
		} else if len(exprs) == 1 {
			all = append(all, value{exprs[0], i})
		}
	}
	return all
}

// sides returns the two sides of an assignment or a variable declaration.
func sides(n ast.Node) (left, right []ast.Expr) {
	switch n := n.(type) {
	case *ast.AssignStmt:
		return n.Lhs, n.Rhs
	case *ast.ValueSpec:
		for _, name := range n.Names {
			left = append(left, name)
		}
		return left, n.Values
	}
	return nil, nil
}

// assignments yields each place that n itself assigns, with its new value.
func assignments(n ast.Node) iter.Seq2[ast.Expr, value] {
	return func(yield func(ast.Expr, value) bool) {
		if stmt, ok := n.(*ast.AssignStmt); ok && stmt.Tok != token.ASSIGN && stmt.Tok != token.DEFINE {
			return // x += y gives x a new value, not y's
		}
		left, right := sides(n)
		for i, v := range values(right, len(left)) {
			if !yield(ast.Unparen(left[i]), v) {
				return
			}
		}
	}
}

func isBlank(e ast.Expr) bool {
	id, ok := e.(*ast.Ident)
	return ok && id.Name == "_"
}

// variable returns the variable that e names, or nil.
func (c *checker) variable(e ast.Expr) *types.Var {
	id, ok := ast.Unparen(e).(*ast.Ident)
	if !ok || isBlank(id) {
		return nil
	}
	v, _ := c.info.ObjectOf(id).(*types.Var)
	return v
}

// initialValue returns the expression that a variable is declared with, or nil.
func (c *checker) initialValue(v *types.Var) ast.Expr {
	if id, ok := c.root.FindByPos(v.Pos(), v.Pos()+1); ok && v.Pkg() == c.pass.Pkg {
		for place, from := range assignments(id.Parent().Node()) {
			if c.variable(place) == v {
				return from.expr
			}
		}
	}
	return nil
}

// base returns the variable at the start of a place such as v.field[i], or nil.
func (c *checker) base(place ast.Expr) *types.Var {
	switch e := ast.Unparen(place).(type) {
	case *ast.SelectorExpr:
		return c.base(e.X)
	case *ast.IndexExpr:
		return c.base(e.X)
	case *ast.SliceExpr:
		return c.base(e.X)
	case *ast.StarExpr:
		return c.base(e.X)
	}
	return c.variable(place)
}

// mentions reports whether a name within n refers to an object that matches.
func (c *checker) mentions(n ast.Node, match func(types.Object) bool) bool {
	for n := range ast.Preorder(n) {
		if id, ok := n.(*ast.Ident); ok && c.info.Uses[id] != nil && match(c.info.Uses[id]) {
			return true
		}
	}
	return false
}

func (c *checker) mentionsVar(n ast.Node, v *types.Var) bool {
	return c.mentions(n, func(obj types.Object) bool { return obj == v })
}

// isSelection reports whether e selects a field, or a method, as kind says.
func (c *checker) isSelection(e *ast.SelectorExpr, kind types.SelectionKind) bool {
	s := c.info.Selections[e]
	return s != nil && s.Kind() == kind
}

func (c *checker) isConversion(e *ast.CallExpr) bool { return c.info.Types[e.Fun].IsType() }

// builtin returns the name of the built-in or unsafe function that e calls.
func (c *checker) builtin(e *ast.CallExpr) string {
	if b, ok := typeutil.Callee(c.info, e).(*types.Builtin); ok {
		return b.Name()
	}
	return ""
}

// elements returns the values in a composite literal.
func elements(lit *ast.CompositeLit) []ast.Expr {
	all := slices.Clone(lit.Elts)
	for i, e := range all {
		if pair, ok := e.(*ast.KeyValueExpr); ok {
			all[i] = pair.Value
		}
	}
	return all
}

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
	n := len(e.Args)
	if n == 1 {
		if tuple, ok := c.info.TypeOf(e.Args[0]).(*types.Tuple); ok {
			n = tuple.Len()
		}
	}
	k.args = append(k.args, values(e.Args, n)...)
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

// stores yields each pair of arguments of which the call may put the second in the first.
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
