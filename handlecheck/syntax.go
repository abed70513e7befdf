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

func (c *checker) typeOf(v value) types.Type {
	if tuple, ok := c.info.TypeOf(v.expr).(*types.Tuple); ok {
		return tuple.At(v.index).Type()
	}
	return c.info.TypeOf(v.expr)
}

// funcNamedBy returns the declared function or method that e names, or nil.
func (c *checker) funcNamedBy(e ast.Expr) *types.Func {
	name, _ := ast.Unparen(e).(*ast.Ident)
	if selector, ok := ast.Unparen(e).(*ast.SelectorExpr); ok {
		name = selector.Sel
	}
	fn, _ := c.info.Uses[name].(*types.Func)
	return fn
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

// spread returns the values of a list of expressions, or those of a lone call.
func (c *checker) spread(exprs ...ast.Expr) []value {
	if len(exprs) == 1 {
		if tuple, ok := c.info.TypeOf(exprs[0]).(*types.Tuple); ok {
			return values(exprs, tuple.Len())
		}
	}
	return values(exprs, len(exprs))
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
