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
	field  string // such as ".file", if the handle is in a field of the variable
	action action
	callee string // for a use or an end
	// exposes says that other code can reassign it: through its address, or in a literal.
	exposes bool
	// deferred is the statement, if any, that will certainly close it on return.
	deferred inspector.Cursor
}

type action uint8

const (
	looks    action = iota // compares it, or calls what works on a closed handle
	borrows                // needs it open
	handsOn                // other code may close it from here on
	passes                 // needs it open, and hands it on
	ends                   // it is certainly closed now
	cascades               // its parent is certainly closed now
	revives                // it may be open again
	renews                 // it may be open again, and other code may close it
	covers                 // other code may close it, and any later value of the variable
)

// closerNames are the methods that end a wrapper's life, provided that they
// close its handle. One with another name might close only a part of it.
var closerNames = []string{"Close", "Detach", "Destroy", "Discard", "Dispose", "Free", "Release"}

// classify says what happens to the handle that id names in function fn.
func (c *checker) classify(fn, id inspector.Cursor) mention {
	m := c.classifyHere(id)
	for cur := id.Parent(); cur != fn; cur = cur.Parent() {
		switch cur.Node().(type) {
		case *ast.FuncLit:
			m.exposes = m.exposes || m.action == renews || m.action == revives
			// It runs at some other time. A callback that only borrows changes nothing.
			if _, inCall := cur.Parent().Node().(*ast.CallExpr); inCall && m.action <= borrows {
				m.action = looks
			} else {
				m.action = covers
			}
		case *ast.DeferStmt:
			if m.action == ends {
				m.action, m.deferred = handsOn, cur
			}
		case *ast.GoStmt:
			if m.action != covers {
				m.action = handsOn
			}
		}
	}
	return m
}

func (c *checker) classifyHere(id inspector.Cursor) mention {
	m := mention{at: id, action: handsOn}
	for cur := id; ; cur = cur.Parent() {
		e := cur.Node().(ast.Expr)
		switch parent := cur.Parent().Node().(type) {
		case *ast.ParenExpr:
			continue
		case *ast.SelectorExpr:
			if c.isSelection(parent, types.MethodVal) {
				if outer, ok := cur.Parent().Parent().Node().(*ast.CallExpr); ok && outer.Fun == parent {
					m.action, m.callee = c.classifyArgument(outer, e)
				}
				break
			}
			t := c.info.TypeOf(parent)
			if c.wraps(t) {
				m.field += "." + parent.Sel.Name
				continue
			}
			if _, isFunc := t.Underlying().(*types.Signature); !isFunc {
				m.action = looks
			}
		case *ast.CallExpr:
			m.action, m.callee = c.classifyArgument(parent, e)
		case *ast.BinaryExpr:
			m.action = looks
		case *ast.UnaryExpr:
			if parent.Op == token.AND {
				m.action, m.exposes = covers, true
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

func (c *checker) classifyArgument(e *ast.CallExpr, arg ast.Expr) (action, string) {
	k := c.resolve(e)
	i := slices.Index(k.args, value{arg, 0})
	if i < 0 || k.fn == nil {
		return handsOn, ""
	}
	name, effect := k.fn.Name(), k.effect(i)
	kept := effect&closes != 0 || c.mayKeep(k, i)
	needsOpen := effect&(uses|closes) == uses
	switch {
	case effect&finishes != 0, effect&closes != 0 && k.isReceiver(i) && slices.Contains(closerNames, name):
		return ends, name
	case effect&reopens != 0 && kept:
		return renews, name
	case effect&reopens != 0:
		return revives, name
	case kept && needsOpen:
		return passes, name
	case kept:
		return handsOn, name
	case needsOpen:
		return borrows, name
	}
	return looks, name
}

// mayKeep reports whether a call may take over argument i. Any call may, except a
// method of the handle or a function of its own library, as in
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
