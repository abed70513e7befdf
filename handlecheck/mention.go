package handlecheck

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ast/inspector"
)

// A mention is one appearance of a variable that holds a handle.
type mention struct {
	at     inspector.Cursor
	action action
	callee string // for a use or an end
}

type action uint8

const (
	looks    action = iota // compares it, or calls what works on a closed handle
	borrows                // needs it open
	handsOn                // other code may close it from here on
	passes                 // needs it open, and hands it on
	ends                   // it is certainly closed now
	cascades               // its parent is certainly closed now
	renews                 // it may be open again
	covers                 // other code may close it, and any later value of the variable
)

// closerNames are the methods that end a wrapper's life, provided that they
// close its handle. One with another name might close only a part of it.
var closerNames = []string{"Close", "Detach", "Destroy", "Dispose", "Free", "Release"}

// classify says what happens to the handle that id names in function fn.
func (c *checker) classify(fn, id inspector.Cursor) mention {
	m := c.classifyHere(id)
	for cur := id.Parent(); cur != fn; cur = cur.Parent() {
		switch n := cur.Node().(type) {
		case *ast.FuncLit:
			// It runs at some other time. A callback that only borrows changes nothing.
			if _, inCall := cur.Parent().Node().(*ast.CallExpr); inCall && m.action <= borrows {
				m.action = looks
			} else {
				m.action = covers
			}
		case *ast.DeferStmt:
			if m.action == ends {
				m.action = handsOn
			}
		case *ast.GoStmt:
			if m.action != covers && spanOf(n.Call).contains(id.Node().Pos()) {
				m.action = handsOn
			}
		}
	}
	return m
}

func (c *checker) classifyHere(id inspector.Cursor) mention {
	m := mention{at: id, action: handsOn}
	whole := true // and not a handle in one of its fields
	for cur := id; ; cur = cur.Parent() {
		e := cur.Node().(ast.Expr)
		switch parent := cur.Parent().Node().(type) {
		case *ast.ParenExpr:
			continue
		case *ast.SelectorExpr:
			if c.isSelection(parent, types.MethodVal) {
				if outer, ok := cur.Parent().Parent().Node().(*ast.CallExpr); ok && outer.Fun == parent {
					m.action, m.callee = c.classifyArgument(outer, e, whole)
				}
				break
			}
			t := c.info.TypeOf(parent)
			if c.wraps(t) {
				whole = false
				continue
			}
			if _, isFunc := t.Underlying().(*types.Signature); !isFunc {
				m.action = looks
			}
		case *ast.CallExpr:
			m.action, m.callee = c.classifyArgument(parent, e, whole)
		case *ast.BinaryExpr:
			m.action = looks
		case *ast.UnaryExpr:
			if parent.Op == token.AND {
				m.action = covers
			}
		case *ast.AssignStmt, *ast.ValueSpec:
			for place, from := range assignments(parent) {
				if place == e {
					m.action = renews
				} else if from.expr == e && isBlank(place) {
					m.action = looks
				}
			}
		}
		return m
	}
}

func (c *checker) classifyArgument(e *ast.CallExpr, arg ast.Expr, whole bool) (action, string) {
	k := c.resolve(e)
	i := slices.Index(k.args, value{arg, 0})
	if i < 0 || k.fn == nil {
		return handsOn, ""
	}
	name, effect := k.fn.Name(), k.effect(i)
	switch {
	case effect&closes != 0 && whole && k.isReceiver(i) && slices.Contains(closerNames, name):
		return ends, name
	case effect&reopens != 0 && effect&closes != 0, effect&reopens != 0 && effect&uses == 0:
		return renews, name
	case effect&closes != 0:
		return handsOn, name
	}
	needsOpen := whole && effect&uses != 0 && effect&reopens == 0
	switch kept := c.mayKeep(k, i); {
	case kept && needsOpen:
		return passes, name
	case kept:
		return handsOn, name
	case needsOpen:
		return borrows, name
	}
	return looks, name
}

// mayKeep reports whether a call may take over argument i. Passing a handle on
// counts as that, unless to a method or to its own library, as in
// hdf5x.ReadDataset(f, path).
func (c *checker) mayKeep(k call, i int) bool {
	effect := k.effect(i)
	if effect&keeps != 0 {
		return true
	}
	if k.summary == nil {
		return false
	}
	for _, r := range k.summary.Results {
		if p := k.paramIndex(i); r.Parts.has(p) || r.Holds.has(p) && effect&parents == 0 {
			return true
		}
	}
	if k.isReceiver(i) {
		return false
	}
	named := namedOf(c.info.TypeOf(k.args[i].expr))
	ownLibrary := named != nil && k.fn.Pkg() == named.Obj().Pkg() && k.fn.Pkg() != c.pass.Pkg || k.fn.Pkg().Path() == handlePath
	return !ownLibrary || effect&uses == 0
}
