package handlecheck

import (
	"go/ast"
	"go/types"
	"slices"
)

// A summary says what a function does with handles. As a fact, it carries that
// knowledge to the packages that import the function.
type summary struct {
	Params  []param // the receiver first
	Results []result
}

func (*summary) AFact() {}

type param struct {
	Effect effect
	Into   set    // the parameters that it may be stored in
	Lends  []loan // for a callback
}

// An effect is a set of things that a function may do to a handle.
type effect uint8

const (
	uses    effect = 1 << iota // needs it open
	parents                    // makes a child of it
	closes
	finishes // closes it on every path, before it returns
	keeps    // puts it where other code may close it
	reopens  // gives the wrapper another handle
)

// A loan is an argument of a callback that is valid only until it returns.
type loan struct {
	Arg      int
	Elements bool // a slice of borrowed values, and not of plain data
}

type result struct {
	Fresh  bool // a new handle with no parent, which only the caller can close
	Parts  set  // the parameters that it may be, or be a part of
	Holds  set  // the parameters that it may contain
	Under  set  // the parameters whose Close certainly closes it
	Native bool // a slice made by unsafe.Slice
}

// A set holds small integers. It silently drops those over 63.
type set uint64

func only(i int) set         { return 1 << i }
func (s set) has(i int) bool { return s&only(i) != 0 }

func newSummary(fn *types.Func) *summary {
	return &summary{make([]param, len(parameters(fn))), make([]result, fn.Signature().Results().Len())}
}

// summaryOf returns nil if nothing is known about fn.
func (c *checker) summaryOf(fn *types.Func) *summary {
	s, ok := c.summaries[fn]
	if ok {
		return s
	}
	c.summaries[fn] = newSummary(fn) // a recursive call adds nothing
	decl := c.decls[fn]
	switch {
	case fn.Exported() && isHandleObject(fn, fn.Name()) && (decl == nil || !c.inTest(decl)):
		s = knownSummary(fn)
	case fn.Pkg() != c.pass.Pkg:
		if fact := new(summary); c.pass.ImportObjectFact(fn, fact) {
			s = fact
		}
	case decl != nil:
		s = c.inferOwnership(fn, decl, decl.Body)
		c.inferParents(s, fn, decl)
		c.inferLoans(s, fn, decl)
	default:
		s = c.mergeImplementations(fn)
	}
	c.summaries[fn] = s
	return s
}

// exportSummaries goes in source order, so that recursion is always cut at the
// same place.
func (c *checker) exportSummaries(wanted func(*summary) bool) {
	for _, file := range c.pass.Files {
		for n := range ast.Preorder(file) {
			id, _ := n.(*ast.Ident)
			if fn, ok := c.info.Defs[id].(*types.Func); ok && fn.Exported() {
				if s := c.summaryOf(fn); s != nil && wanted(s) {
					c.pass.ExportObjectFact(fn, s)
				}
			}
		}
	}
}

// mergeImplementations describes an interface's method by the wrappers in this
// package that implement it.
func (c *checker) mergeImplementations(abstract *types.Func) *summary {
	recv := abstract.Signature().Recv()
	if recv == nil || !types.IsInterface(recv.Type()) {
		return nil
	}
	wanted := slices.Collect(recv.Type().Underlying().(*types.Interface).Methods())
	var merged *summary
	scope := c.pass.Pkg.Scope()
	for _, name := range scope.Names() {
		t, ok := scope.Lookup(name).(*types.TypeName)
		// Methods are matched by shape, because types.Implements refuses generic types.
		if !ok || types.IsInterface(t.Type()) || !c.wraps(t.Type()) ||
			slices.ContainsFunc(wanted, func(m *types.Func) bool { return !sameShape(m, method(t.Type(), m.Pkg(), m.Name())) }) {
			continue
		}
		s := c.summaryOf(method(t.Type(), abstract.Pkg(), abstract.Name()).Origin())
		if s == nil {
			continue
		}
		if merged == nil {
			merged = &summary{slices.Clone(s.Params), slices.Clone(s.Results)}
		}
		for i, p := range s.Params {
			merged.Params[i].Effect = (merged.Params[i].Effect | p.Effect) &^ finishes
			merged.Params[i].Into |= p.Into
		}
		for i, r := range s.Results {
			m := &merged.Results[i]
			*m = result{m.Fresh && r.Fresh, m.Parts | r.Parts, m.Holds | r.Holds, m.Under & r.Under, m.Native && r.Native}
		}
	}
	return merged
}

func sameShape(a, b *types.Func) bool {
	return b != nil && a.Signature().Params().Len() == b.Signature().Params().Len() &&
		a.Signature().Results().Len() == b.Signature().Results().Len()
}
