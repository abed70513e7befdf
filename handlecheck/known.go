package handlecheck

import (
	"go/ast"
	"go/types"
	"path"
	"slices"
)

// This file holds all that the analyzer is told about package handle.

const handlePath = "github.com/safehandle/safehandle/handle"

// isHandleObject reports whether obj is one of those names in package handle.
func isHandleObject(obj types.Object, names ...string) bool {
	return obj.Pkg() != nil && obj.Pkg().Path() == handlePath && slices.Contains(names, obj.Name())
}

// isHandleType reports whether t is, or points to, that type of package handle.
func isHandleType(t types.Type, name string) bool {
	named := namedOf(t)
	return named != nil && isHandleObject(named.Obj(), name)
}

func namedOf(t types.Type) *types.Named {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		t = p.Elem()
	}
	named, _ := types.Unalias(t).(*types.Named)
	return named
}

func (k call) isHandleFunc(name string) bool { return k.fn != nil && isHandleObject(k.fn, name) }

// isOwned reports whether t is an Owned or a Bound.
func isOwned(t types.Type) bool { return isHandleType(t, "Owned") || isHandleType(t, "Bound") }

// forwarded returns the callback whose results the call returns, or nil.
func (k call) forwarded() ast.Expr {
	if !k.isHandleFunc("Get") || len(k.args) < 2 {
		return nil
	}
	return ast.Unparen(k.args[1].expr)
}

// lendsAnID reports whether fn is hdf5x's WithID. Its id is a plain integer that
// comes through an interface, so no analysis of its body shows the loan.
func lendsAnID(fn *types.Func) bool {
	return fn.Name() == "WithID" && fn.Pkg().Path() == path.Join(path.Dir(handlePath), "hdf5x")
}

// knownSummary describes an exported function or method of package handle.
func knownSummary(fn *types.Func) *summary {
	s := newSummary(fn)
	switch name := fn.Name(); name {
	case "Use", "Get", "UseAll":
		s.Params[0].Effect = uses
		s.Params[1].Lends = []loan{{Arg: 0, Elements: name == "UseAll"}}
	case "Use2", "Use3":
		callback := len(s.Params) - 1
		for i := range callback {
			s.Params[i].Effect = uses
			s.Params[callback].Lends = append(s.Params[callback].Lends, loan{Arg: i})
		}
	case "From":
		s.Params[0].Effect = keeps
	case "Do":
		s.Params[0].Effect = uses
	case "Parent":
		s.Params[0].Effect = uses | parents
	case "NewOn":
		s.Params[0].Effect = uses | parents
		s.Results[0].Under = only(0)
	case "Close", "Detach", "CallClose":
		s.Params[0].Effect = closes
	case "Add":
		s.Params[1].Effect = keeps
	case "Own", "Adopt", "AdoptCloser", "AdoptReleaser":
		s.Params[0].Effect = keeps
		s.Results[0].Fresh = true
	case "New", "NewThread":
		s.Results[0].Fresh = true
	}
	return s
}

// wraps reports whether a value of type t can lead to a handle.
func (c *checker) wraps(t types.Type) bool {
	if t == nil {
		return false
	}
	found, ok := c.wrappers[t]
	if !ok {
		found = c.searchType(t, map[*types.Named]bool{})
		c.wrappers[t] = found
	}
	return found
}

func (c *checker) searchType(t types.Type, seen map[*types.Named]bool) bool {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		if isHandleObject(t.Obj(), "Owned", "Bound", "Thread", "Handle") {
			return true
		}
		if seen[t] || isHandleObject(t.Obj(), "Option", "Budget") {
			return false
		}
		seen[t] = true
		if !c.seesHandles(t.Obj().Pkg()) {
			// Such a package can hold a handle only as an io.Closer or a type argument.
			return types.IsInterface(t) && hasMethod(t, "Close") ||
				slices.ContainsFunc(slices.Collect(t.TypeArgs().Types()), func(arg types.Type) bool { return c.searchType(arg, seen) })
		}
		return types.IsInterface(t) || c.searchType(t.Underlying(), seen)
	case *types.Struct:
		for field := range t.Fields() {
			if c.searchType(field.Type(), seen) {
				return true
			}
		}
	case interface{ Elem() types.Type }:
		return c.searchType(t.Elem(), seen)
	case *types.Interface, *types.TypeParam:
		return hasMethod(t, "Close")
	}
	return false
}

// canCarry is like wraps, but admits type parameters and any interface other
// than error.
func (c *checker) canCarry(t types.Type) bool {
	switch outer := t.(type) {
	case *types.Slice:
		t = outer.Elem()
	case *types.Pointer:
		t = outer.Elem()
	}
	return c.wraps(t) || types.IsInterface(t) && !isError(t)
}

func isError(t types.Type) bool { return types.Identical(t, types.Universe.Lookup("error").Type()) }

func hasMethod(t types.Type, name string) bool { return method(t, nil, name) != nil }

func method(t types.Type, pkg *types.Package, name string) *types.Func {
	obj, _, _ := types.LookupFieldOrMethod(t, true, pkg, name)
	fn, _ := obj.(*types.Func)
	return fn
}

// expectsClosed reports whether n mentions handle.ErrClosed, and so is ready
// for a closed handle.
func (c *checker) expectsClosed(n ast.Node) bool {
	return c.mentions(n, func(obj types.Object) bool { return isHandleObject(obj, "ErrClosed") })
}

// mayHaveParent reports whether a call within body may be given handle.Parent.
// Options that are parameters of that function are judged where it is called.
func (c *checker) mayHaveParent(k call, body ast.Node) bool {
	seen := map[*types.Var]bool{}
	var mayBeParent func(e ast.Expr) bool
	mayBeParent = func(e ast.Expr) bool {
		t := c.info.TypeOf(e)
		if slice, ok := t.(*types.Slice); ok {
			t = slice.Elem()
		}
		if !isHandleType(t, "Option") {
			return false
		}
		switch e := ast.Unparen(e).(type) {
		case *ast.CompositeLit:
			return slices.ContainsFunc(elements(e), mayBeParent)
		case *ast.CallExpr:
			if c.builtin(e) != "" {
				return slices.ContainsFunc(e.Args, func(arg ast.Expr) bool { return !c.info.Types[arg].IsType() && mayBeParent(arg) })
			}
			fn := c.resolve(e).fn
			return fn == nil || fn.Pkg().Path() != handlePath || fn.Name() == "Parent"
		}
		v := c.variable(e)
		if v == nil || !spanOf(body).contains(v.Pos()) {
			return true
		}
		if seen[v] {
			return false
		}
		seen[v] = true
		for n := range ast.Preorder(body) {
			if loop, ok := n.(*ast.RangeStmt); ok && c.variable(loop.Value) == v {
				return true
			}
			for place, from := range assignments(n) {
				if c.base(place) == v && (from.index > 0 || mayBeParent(from.expr)) {
					return true
				}
			}
		}
		return false
	}
	return slices.ContainsFunc(k.args, func(arg value) bool { return mayBeParent(arg.expr) })
}
