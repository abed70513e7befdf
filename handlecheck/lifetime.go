package handlecheck

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/cfg"
)

// A function is one function body, without the function literals inside it.
type function struct {
	*checker
	cursor     inspector.Cursor
	outermost  ast.Node // the declaration that it is, or is in
	graph      *cfg.CFG
	signature  *ast.FuncType
	mentionsOf map[*types.Var][]mention
	origins    map[*types.Var][]value // all that each variable is assigned
}

// checkLifetimes reports a function's leaks and uses after Close.
func (c *checker) checkLifetimes(cur inspector.Cursor, signature *ast.FuncType, graph *cfg.CFG) {
	f := &function{
		checker: c, cursor: cur, graph: graph, signature: signature,
		mentionsOf: map[*types.Var][]mention{},
		origins:    map[*types.Var][]value{},
	}
	for outer := range cur.Enclosing((*ast.FuncDecl)(nil), (*ast.FuncLit)(nil)) {
		f.outermost = outer.Node()
	}
	var handles []*types.Var
	for id := range cur.Preorder((*ast.Ident)(nil)) {
		name := id.Node().(*ast.Ident)
		v := c.variable(name)
		if v == nil || v.IsField() || !c.wraps(v.Type()) {
			continue
		}
		if !slices.Contains(handles, v) {
			handles = append(handles, v)
		}
		left, _ := sides(id.Parent().Node())
		assigned := slices.Contains(left, ast.Expr(name)) && f.runsHere(id) // the walk sees to those
		if c.info.Defs[name] == nil && !assigned {
			f.mentionsOf[v] = append(f.mentionsOf[v], c.classify(cur, id))
		}
	}
	for n := range cur.Preorder((*ast.AssignStmt)(nil), (*ast.ValueSpec)(nil), (*ast.ExprStmt)(nil)) {
		for place, from := range assignments(n.Node()) {
			if v := c.variable(place); v != nil {
				f.origins[v] = append(f.origins[v], from)
			}
		}
		if f.runsHere(n) {
			f.checkDiscards(n.Node())
		}
	}
	for _, v := range handles {
		f.follow(v)
		f.checkDeferredCloses(v)
	}
}

// runsHere reports whether cur is outside the function's own literals.
func (f *function) runsHere(cur inspector.Cursor) bool {
	for outer := range cur.Enclosing((*ast.FuncDecl)(nil), (*ast.FuncLit)(nil)) {
		return outer == f.cursor
	}
	return false
}

// isShared reports whether other code can give v another handle.
func (f *function) isShared(v *types.Var) bool {
	return v.Kind() == types.PackageVar || slices.ContainsFunc(f.mentionsOf[v], func(m mention) bool { return m.exposes })
}

// creator returns the function that made v, if v is a new handle that only this
// function can close. A child does not count, because its parent will close it.
// If the parent leaks, that is reported instead.
func (f *function) creator(v value) *types.Func {
	if k, r := f.resultOf(f.unwrap(v)); r.Fresh && !f.mayHaveParent(k, f.cursor.Node()) {
		return k.fn
	}
	return nil
}

// unwrap sees through calls that return their argument, as in must(Open(path)).
func (f *function) unwrap(v value) value {
	k, r := f.resultOf(v)
	for i, arg := range k.args {
		if r.Parts != 0 && r.Parts == only(k.paramIndex(i)) && k.effect(i)&(keeps|closes) == 0 {
			return f.unwrap(arg)
		}
	}
	return v
}

// checkDiscards reports a new handle that a statement gives to no variable.
func (f *function) checkDiscards(n ast.Node) {
	if stmt, ok := n.(*ast.ExprStmt); ok {
		for _, v := range f.spread(stmt.X) {
			f.reportDiscard(v)
		}
	}
	// A test that keeps only the error expects there to be no handle.
	if left, _ := sides(n); len(left) > 1 && !isBlank(left[len(left)-1]) && f.inTest(n) {
		return
	}
	for place, from := range assignments(n) {
		switch {
		case !isBlank(place) || f.creator(from) == nil:
		case f.guardOf(n) == nil:
			f.reportDiscard(from)
		default: // only on a path where the call succeeded
			(&walk{function: f, discard: n}).run()
		}
	}
}

func (f *function) reportDiscard(v value) {
	if fn := f.creator(v); fn != nil {
		f.report(v.expr, "the handle from %s is discarded, so nothing can close it", fn.Name())
	}
}

// guardOf returns the error or boolean that says whether an assignment's call
// succeeded, or nil.
func (f *function) guardOf(n ast.Node) *types.Var {
	left, right := sides(n)
	if len(left) < 2 || len(right) != 1 {
		return nil
	}
	if v := f.variable(left[len(left)-1]); v != nil && (isError(v.Type()) || types.Identical(v.Type(), types.Typ[types.Bool])) {
		return v
	}
	return nil
}

// follow walks every path with one variable, if anything could be reported.
func (f *function) follow(v *types.Var) {
	w := &walk{function: f, v: v, mentions: slices.Clone(f.mentionsOf[v])}
	for _, parent := range f.ancestorsOf(v) {
		for _, m := range f.mentionsOf[parent] {
			if m.action == ends && m.field == "" && m.callee != "Detach" {
				w.mentions = append(w.mentions, mention{at: m.at, action: cascades, callee: m.callee + " of " + parent.Name()})
			}
		}
	}
	slices.SortFunc(w.mentions, func(a, b mention) int { return int(a.at.Index() - b.at.Index()) })
	if slices.ContainsFunc(w.mentions, func(m mention) bool { return m.action == ends || m.action == cascades }) ||
		slices.ContainsFunc(f.origins[v], func(from value) bool { return f.creator(from) != nil }) {
		w.run()
	}
}

// ancestorsOf returns variables whose Close certainly closes v.
func (f *function) ancestorsOf(v *types.Var) []*types.Var {
	if len(f.origins[v]) != 1 {
		return nil
	}
	return f.ancestorsOfResult(f.origins[v][0])
}

// ancestorsOfResult returns variables whose Close certainly closes what a call
// makes: those given to handle.Parent, a root that it was made from, such as a
// dataset's file, and their own ancestors.
func (f *function) ancestorsOfResult(v value) (all []*types.Var) {
	add := func(p *types.Var, certain bool) {
		if certain {
			all = append(all, p)
		}
		if len(f.origins[p]) == 1 && f.origins[p][0].expr.End() <= v.expr.Pos() { // so it cannot go in circles
			all = append(all, f.ancestorsOf(p)...)
		}
	}
	for _, p := range f.parentsOf(f.unwrap(v), f.cursor.Node()) {
		add(p, len(f.origins[p]) == 0 || len(f.origins[p]) == 1 && f.origins[p][0].expr.End() <= v.expr.Pos())
	}
	k, r := f.resultOf(f.unwrap(v))
	for i, arg := range k.args {
		if p := f.variable(arg.expr); len(f.origins[p]) == 1 && !r.Fresh && k.effect(i)&parents != 0 && r.Holds.has(k.paramIndex(i)) {
			add(p, f.creator(f.origins[p][0]) != nil)
		}
	}
	return all
}
