package handlecheck

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// A lineage finds the parents of a new handle, through whatever wraps it. It
// follows only what one function assigns once, so that its answer is certain.
type lineage struct {
	*checker
	body ast.Node
	seen map[*types.Var]bool
}

// parentsOf returns the variables whose Close closes v, which body computes.
func (c *checker) parentsOf(v value, body ast.Node) []*types.Var {
	return (&lineage{c, body, map[*types.Var]bool{}}).of(v)
}

// inferParents adds to s the parameters that are parents of fn's first result.
func (c *checker) inferParents(s *summary, fn *types.Func, decl *ast.FuncDecl) {
	if len(s.Results) == 0 {
		return
	}
	l := &lineage{c, decl, map[*types.Var]bool{}}
	parents := l.ofResult(fn.Signature(), decl.Body)
	for i, p := range parameters(fn) {
		if slices.Contains(parents, p) && len(l.assignedTo(p)) == 0 {
			s.Results[0].Under |= only(i)
		}
	}
}

// ofResult returns the parents that the first result has at every return.
func (l *lineage) ofResult(signature *types.Signature, body *ast.BlockStmt) (common []*types.Var) {
	if signature.Results().Len() == 0 || !l.wraps(signature.Results().At(0).Type()) {
		return nil
	}
	first := true
	ast.Inspect(body, func(n ast.Node) bool {
		if ret, ok := n.(*ast.ReturnStmt); ok && (len(ret.Results) == 0 || !l.isEmpty(ret.Results[0])) {
			var parents []*types.Var
			if len(ret.Results) == 0 {
				parents = l.ofVariable(signature.Results().At(0))
			} else {
				parents = l.of(value{ret.Results[0], 0})
			}
			common = slices.DeleteFunc(parents, func(p *types.Var) bool { return !first && !slices.Contains(common, p) })
			first = false
		}
		return !isFuncLit(n)
	})
	return common
}

func (l *lineage) isEmpty(e ast.Expr) bool {
	lit, ok := e.(*ast.CompositeLit)
	return l.info.Types[e].IsNil() || ok && len(lit.Elts) == 0
}

func (l *lineage) of(v value) []*types.Var {
	if v.index > 0 {
		return nil
	}
	switch e := ast.Unparen(v.expr).(type) {
	case *ast.Ident:
		return l.ofVariable(l.variable(e))
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return l.of(value{e.X, 0})
		}
	case *ast.CompositeLit:
		return l.ofWrapper(values(elements(e), len(e.Elts)))
	case *ast.CallExpr:
		return l.ofCall(v)
	}
	return nil
}

// assignedTo returns what is assigned to v, and to its fields that hold handles.
func (l *lineage) assignedTo(v *types.Var) (all []value) {
	for n := range ast.Preorder(l.body) {
		for place, from := range assignments(n) {
			if l.base(place) == v && l.wraps(l.info.TypeOf(place)) {
				all = append(all, from)
			}
		}
	}
	return all
}

func (l *lineage) ofVariable(v *types.Var) []*types.Var {
	if v == nil || l.seen[v] || v.Kind() != types.LocalVar && v.Kind() != types.ResultVar || !spanOf(l.body).contains(v.Pos()) {
		return nil
	}
	l.seen[v] = true
	defer delete(l.seen, v)
	var parts []value
	for _, from := range l.assignedTo(v) {
		e := ast.Unparen(from.expr)
		if address, ok := e.(*ast.UnaryExpr); ok && address.Op == token.AND {
			e = address.X
		}
		if lit, ok := e.(*ast.CompositeLit); ok {
			parts = append(parts, values(elements(lit), len(lit.Elts))...)
		} else if call, ok := e.(*ast.CallExpr); !ok || l.builtin(call) != "new" {
			parts = append(parts, from)
		}
	}
	return l.ofWrapper(parts)
}

// ofWrapper returns the parents of the one handle among parts. The parts may
// include those parents too. If they include any other handle, the wrapper might
// outlive the parents, so none is returned.
func (l *lineage) ofWrapper(parts []value) []*types.Var {
	parts = slices.DeleteFunc(parts, func(v value) bool { return !l.wraps(l.typeOf(v)) })
	for _, part := range parts {
		parents := l.of(part)
		if len(parents) > 0 && !slices.ContainsFunc(parts, func(v value) bool { return v != part && !slices.Contains(parents, l.base(v.expr)) }) {
			return parents
		}
	}
	return nil
}

func (l *lineage) ofCall(v value) (parents []*types.Var) {
	k, r := l.resultOf(v)
	if lit, ok := k.forwarded().(*ast.FuncLit); ok {
		return l.ofResult(l.info.TypeOf(lit).(*types.Signature), lit.Body)
	}
	for i, arg := range k.args {
		if option, _ := l.resultOf(arg); option.isHandleFunc("Parent") && (r.Fresh || k.isHandleFunc("NewOn")) {
			parents = append(parents, l.closerOf(option.args[0].expr))
		} else if k.summary != nil && r.Under.has(k.paramIndex(i)) {
			parents = append(parents, l.closerOf(arg.expr))
		}
	}
	return slices.DeleteFunc(parents, func(p *types.Var) bool { return p == nil })
}

// closerOf returns the variable whose Close closes the handle e, or nil. For a
// field that is certain only if the struct has no other handle.
func (l *lineage) closerOf(e ast.Expr) *types.Var {
	field, ok := ast.Unparen(e).(*ast.SelectorExpr)
	if !ok {
		return l.variable(e)
	}
	owner := namedOf(l.info.TypeOf(field.X))
	if owner == nil || !isOwned(l.info.TypeOf(e)) {
		return nil
	}
	if fields, ok := owner.Underlying().(*types.Struct); ok && l.isSelection(field, types.FieldVal) {
		owned := slices.DeleteFunc(slices.Collect(fields.Fields()), func(f *types.Var) bool { return !isOwned(f.Type()) })
		if len(owned) == 1 && owned[0].Name() == field.Sel.Name {
			return l.variable(field.X)
		}
	}
	return nil
}
