package handlecheck

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// An ownership infers a function's summary. It ignores the order of statements:
// a variable stands for all that is ever assigned to it.
//
// It follows sources, which are numbered: first the parameters, then the calls
// that make fresh handles.
type ownership struct {
	*checker
	decl   ast.Node // or a literal
	body   *ast.BlockStmt
	params int
	fresh  []value
	vars   map[*types.Var]flow

	direct    [64]effect // by source
	viaHolder [64]effect // on something that contains the source
	into      [64]set    // the parameters that the source is stored in
}

// A flow says where a value may have come from.
type flow struct {
	parts   set  // sources that it may be, or be a part of
	holds   set  // sources that it may contain
	foreign bool // it may be someone else's
}

func (f flow) or(g flow) flow {
	return flow{f.parts | g.parts, f.holds | g.holds, f.foreign || g.foreign}
}

func (f flow) all() set { return f.parts | f.holds }

// holder returns the flow of a new value that contains f.
func (f flow) holder() flow { return flow{holds: f.all()} }

// returnsFresh reports whether a callback's first result is a new handle with no parent.
func (c *checker) returnsFresh(callback ast.Expr) bool {
	if fn := c.funcNamedBy(callback); fn != nil {
		s := c.summaryOf(fn.Origin())
		return s != nil && s.Results[0].Fresh
	}
	lit, ok := callback.(*ast.FuncLit)
	if !ok {
		return false
	}
	fresh, ok := c.literals[lit]
	if !ok {
		fn := types.NewFunc(lit.Pos(), c.pass.Pkg, "", c.info.TypeOf(lit).(*types.Signature))
		fresh = c.inferOwnership(fn, lit, lit.Body).Results[0].Fresh
		c.literals[lit] = fresh
	}
	return fresh
}

func (c *checker) inferOwnership(fn *types.Func, decl ast.Node, body *ast.BlockStmt) *summary {
	s := newSummary(fn)
	o := &ownership{checker: c, decl: decl, body: body, params: len(s.Params), vars: map[*types.Var]flow{}}
	for i, p := range parameters(fn) {
		if c.canCarry(p.Type()) {
			o.vars[p] = flow{parts: only(i)}
		}
	}
	for o.propagate() {
	}

	results := make([]flow, len(s.Results))
	ast.PreorderStack(body, nil, func(n ast.Node, stack []ast.Node) bool {
		if ret, ok := n.(*ast.ReturnStmt); ok && !slices.ContainsFunc(stack, isFuncLit) {
			for i, v := range values(ret.Results, len(results)) {
				results[i] = results[i].or(o.flowOf(v))
			}
		} else {
			o.noteEffects(n, stack)
		}
		return true
	})
	for i := range results {
		r := fn.Signature().Results().At(i)
		if results[i] = results[i].or(o.vars[r]); !c.canCarry(r.Type()) {
			results[i] = flow{}
		}
	}

	for i := range min(o.params, len(o.direct)) {
		e := o.direct[i] | o.viaHolder[i]&(uses|parents)
		if e&parents == 0 { // a child holds its parent, but does not own it
			e |= o.viaHolder[i] &^ reopens
		}
		if e &^= finishes; e&(closes|reopens) == closes && o.alwaysCloses(parameters(fn)[i]) {
			e |= finishes
		}
		s.Params[i] = param{Effect: e, Into: o.into[i] &^ only(i)}
	}
	for i, f := range results {
		s.Results[i] = result{Fresh: o.isFresh(results, i), Parts: f.parts & o.paramSet(), Holds: f.holds & o.paramSet()}
	}
	return s
}

func (o *ownership) paramSet() set { return only(o.params) - 1 }

func isFuncLit(n ast.Node) bool {
	_, ok := n.(*ast.FuncLit)
	return ok
}

// isFresh reports whether result i is the only way to close a new handle.
func (o *ownership) isFresh(results []flow, i int) bool {
	f := results[i]
	if f.foreign || f.parts&o.paramSet() != 0 {
		return false
	}
	for j, other := range results {
		if j != i {
			f.holds &^= other.all()
		}
	}
	for source := o.params; source < len(o.direct); source++ {
		if f.all().has(source) && (o.direct[source]|o.viaHolder[source])&keeps == 0 {
			return true
		}
	}
	return false
}

// propagate passes flows along every assignment once, and reports any change.
func (o *ownership) propagate() (changed bool) {
	add := func(v *types.Var, f flow) {
		if o.isLocal(v) && o.vars[v].or(f) != o.vars[v] {
			o.vars[v] = o.vars[v].or(f)
			changed = true
		}
	}
	for n := range ast.Preorder(o.body) {
		for place, from := range assignments(n) {
			if v := o.variable(place); v != nil {
				add(v, o.flowOf(from))
			} else {
				add(o.base(place), o.flowOf(from).holder())
			}
		}
		switch n := n.(type) {
		case *ast.CallExpr:
			for holder, held := range o.resolve(n).stores() {
				add(o.base(holder.expr), o.flowOf(held).holder())
			}
		case *ast.RangeStmt:
			add(o.variable(n.Value), o.part(n.Value, n.X))
		case *ast.FuncLit:
			for p := range o.info.TypeOf(n).(*types.Signature).Params().Variables() {
				add(p, flow{foreign: true})
			}
		case *ast.TypeSwitchStmt:
			for _, from := range assignments(n.Assign) {
				for _, clause := range n.Body.List {
					if v, ok := o.info.Implicits[clause].(*types.Var); ok && o.canCarry(v.Type()) {
						add(v, o.flowOf(from))
					}
				}
			}
		}
	}
	return changed
}

func (o *ownership) isLocal(v *types.Var) bool { return v != nil && spanOf(o.decl).contains(v.Pos()) }

func (o *ownership) flowOfExpr(e ast.Expr) flow { return o.flowOf(value{e, 0}) }

// part returns the flow of e, which is a field or an element of whole.
func (o *ownership) part(e, whole ast.Expr) flow {
	t := o.info.TypeOf(e)
	if tuple, ok := t.(*types.Tuple); ok { // v, ok := m[key]
		t = tuple.At(0).Type()
	}
	f := o.flowOfExpr(whole)
	if _, isField := e.(*ast.SelectorExpr); t == nil || !o.canCarry(t) || isField && !o.wraps(t) {
		return flow{foreign: true}
	}
	return f
}

func (o *ownership) flowOf(v value) flow {
	e := ast.Unparen(v.expr)
	if e, ok := e.(*ast.CallExpr); ok {
		return o.flowOfCall(e, v)
	}
	if v.index > 0 || o.info.Types[e].IsNil() {
		return flow{}
	}
	switch e := e.(type) {
	case *ast.Ident:
		if local := o.variable(e); o.isLocal(local) {
			return o.vars[local]
		}
	case *ast.CompositeLit:
		return o.holderOf(elements(e))
	case *ast.SelectorExpr:
		if o.isSelection(e, types.FieldVal) {
			return o.part(e, e.X)
		}
	case *ast.IndexExpr:
		return o.part(e, e.X)
	case *ast.SliceExpr:
		return o.flowOfExpr(e.X)
	case *ast.StarExpr:
		return o.flowOfExpr(e.X)
	case *ast.TypeAssertExpr:
		return o.flowOfExpr(e.X)
	case *ast.UnaryExpr:
		if e.Op == token.AND {
			return o.flowOfExpr(e.X)
		}
	}
	return flow{foreign: true}
}

func (o *ownership) holderOf(exprs []ast.Expr) (f flow) {
	for _, e := range exprs {
		f = f.or(o.flowOfExpr(e).holder())
	}
	return f
}

func (o *ownership) flowOfCall(e *ast.CallExpr, v value) (f flow) {
	switch builtin := o.builtin(e); {
	case o.isConversion(e):
		return o.flowOfExpr(e.Args[0])
	case builtin == "append":
		return o.flowOfExpr(e.Args[0]).or(o.holderOf(e.Args[1:]))
	case builtin != "":
		return flow{}
	}
	k, r := o.resultOf(v)
	if r.Fresh && !o.mayHaveParent(k, o.decl) {
		if !slices.Contains(o.fresh, v) {
			o.fresh = append(o.fresh, v)
		}
		f.parts = only(o.params + slices.Index(o.fresh, v))
	} else if r.Parts|r.Holds == 0 {
		return flow{foreign: true}
	}
	for i, arg := range k.args {
		if p := k.paramIndex(i); r.Parts.has(p) {
			f = f.or(o.flowOf(arg))
		} else if r.Holds.has(p) {
			f = f.or(o.flowOf(arg).holder())
			f.foreign = f.foreign || !r.Fresh && k.effect(i)&parents != 0 // its parent will close it
		}
	}
	return f
}
