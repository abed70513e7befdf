package handlecheck

import (
	"fmt"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/cfg"
)

// maxSteps bounds a walk through a function with very many correlated branches.
const maxSteps = 20000

// A walk follows one handle along every path through a function.
type walk struct {
	*function
	v        *types.Var
	mentions []mention // in source order
	discard  ast.Node  // in place of v: an assignment of a handle to _
	branches
}

// A state is what is known at one point of one path.
type state struct {
	opened  value      // the new handle, while it is ours to close
	closed  *mention   // what closed it, if it is certainly closed
	guard   *types.Var // an unchecked error: if it is set, that call did nothing
	covered bool
	beliefs
}

func (w *walk) run() {
	w.findBranches()
	type step struct {
		block *cfg.Block
		state state
	}
	seen := map[step]bool{}
	queue := []step{{block: w.graph.Blocks[0]}}
	for ; len(queue) > 0 && len(seen) < maxSteps; queue = queue[1:] {
		if seen[queue[0]] {
			continue
		}
		seen[queue[0]] = true
		block, s := queue[0].block, queue[0].state
		if !w.cross(block, &s) {
			continue
		}
		for i, next := range block.Succs {
			for _, s := range w.branch(block, i, s) {
				queue = append(queue, step{next, s})
			}
		}
	}
}

// cross takes s through a block, and reports whether the path goes on.
func (w *walk) cross(block *cfg.Block, s *state) bool {
	if loop, ok := block.Stmt.(*ast.RangeStmt); ok && block.Kind == cfg.KindRangeLoop {
		for _, e := range []ast.Expr{loop.Key, loop.Value} {
			if v := w.variable(e); v != nil {
				w.forget(s, v)
				if v == w.v {
					s.closed = nil
				}
			}
		}
	}
	if isLoopHead(block) && s.closed != nil && isConditionalIn(block.Stmt, s.closed.at) {
		s.closed = nil // it may be closed only in the last round
	}
	for _, n := range block.Nodes {
		if w.failsTest(n) {
			return false
		}
		for i := range w.mentions {
			if m := &w.mentions[i]; spanOf(n).contains(m.at.Node().Pos()) {
				w.meet(m, s)
			}
		}
		w.assign(n, s)
		if ret, ok := n.(*ast.ReturnStmt); ok && (w.v == nil || w.v.Kind() != types.ResultVar || len(ret.Results) > 0) {
			w.lose(s, fmt.Sprintf("the return at line %d", w.line(ret.Pos())))
		}
	}
	return true
}

func isLoopHead(b *cfg.Block) bool {
	return b.Kind == cfg.KindRangeLoop || b.Kind == cfg.KindForLoop || b.Kind == cfg.KindForBody
}

// isConditionalIn reports whether only some rounds of a loop reach cur.
func isConditionalIn(loop ast.Stmt, cur inspector.Cursor) bool {
	if !spanOf(loop).contains(cur.Node().Pos()) {
		return false
	}
	for ; cur.Node() != loop; cur = cur.Parent() {
		switch parent := cur.Parent().Node().(type) {
		case *ast.IfStmt:
			if cur.Node() != parent.Init && cur.Node() != parent.Cond {
				return true
			}
		case *ast.CaseClause, *ast.CommClause:
			return true
		}
	}
	return false
}

// failsTest reports whether n fails or skips a test, after which nothing matters.
// The control-flow graph already ends at panic, os.Exit, log.Fatal and their
// callers, but it cannot see through an interface such as testing.TB.
func (w *walk) failsTest(n ast.Node) bool {
	stmt, ok := n.(*ast.ExprStmt)
	if !ok {
		return false
	}
	k, _ := w.resultOf(value{stmt.X, 0})
	if !k.isReceiver(0) {
		return false
	}
	name := k.fn.Name()
	return strings.HasPrefix(name, "Fatal") || hasMethod(w.info.TypeOf(k.args[0].expr), "Helper") &&
		slices.Contains([]string{"Error", "Errorf", "Fail", "FailNow", "Skip", "Skipf", "SkipNow"}, name)
}

func (w *walk) meet(m *mention, s *state) {
	needsOpen := m.action == borrows || m.action == passes
	if needsOpen && s.closed != nil && s.closed.field == m.field && !w.expectsClosed(w.outermost) {
		w.report(m.at.Node(), "use of %s after %s at line %d", w.v.Name()+m.field, s.closed.callee, w.line(s.closed.at.Node().Pos()))
	}
	switch m.action {
	case handsOn, passes:
		s.opened = value{}
		if s.closed != nil && s.closed.field != m.field {
			s.closed = nil // other code may replace the field
		}
	case revives:
		s.closed = nil
	case renews:
		s.opened, s.closed = value{}, nil
	case covers:
		s.opened, s.closed, s.covered = value{}, nil, true
	case ends, cascades:
		s.opened, s.guard = value{}, nil
		if (s.closed == nil || s.closed.field != "") && !w.isShared(w.v) {
			s.closed = m
		}
	}
}

// assign applies the assignments that n makes.
func (w *walk) assign(n ast.Node, s *state) {
	left, right := sides(n)
	if s.guard != nil && slices.ContainsFunc(right, func(e ast.Expr) bool { return w.mentionsVar(e, s.guard) }) {
		s.fail() // the error is checked under another name
	}
	if stmt, ok := n.(*ast.IncDecStmt); ok {
		left = []ast.Expr{stmt.X}
	}
	for _, place := range left {
		w.forget(s, w.base(place))
	}
	if w.v != nil && spanOf(n).contains(w.v.Pos()) {
		s.closed = nil // declared afresh in each round of a loop
	}
	if s.closed != nil && s.closed.callee == "Detach" && spanOf(n).contains(s.closed.at.Node().Pos()) {
		s.guard = w.guardOf(n) // Detach can be refused
	}
	for place, from := range assignments(n) {
		w.learnConstant(s, place, from)
		if !w.isFollowed(n, place, from) {
			continue
		}
		w.lose(s, fmt.Sprintf("the assignment at line %d", w.line(n.Pos())))
		s.closed, s.guard = nil, nil
		if w.creator(from) != nil && !s.covered && w.isOurs(left) {
			s.opened, s.guard = from, w.guardOf(n)
		}
	}
}

// isFollowed reports whether place, in assignment n, is what this walk follows.
func (w *walk) isFollowed(n ast.Node, place ast.Expr, from value) bool {
	if w.v != nil {
		return w.v == w.variable(place)
	}
	return n == w.discard && isBlank(place) && w.creator(from) != nil
}

// isOurs reports whether the handle and its error go to this function's own variables.
func (w *walk) isOurs(left []ast.Expr) bool {
	_, errorIsNamed := left[len(left)-1].(*ast.Ident)
	return errorIsNamed && (w.v == nil || spanOf(w.cursor.Node()).contains(w.v.Pos()))
}

// fail records that the guarded call did nothing.
func (s *state) fail() { s.opened, s.closed, s.guard = value{}, nil, nil }

// lose reports a leak if this function still had to close the handle.
func (w *walk) lose(s *state, where string) {
	switch {
	case s.opened.expr == nil:
	case w.v == nil:
		w.reportDiscard(s.opened)
	default:
		w.report(s.opened.expr, "%s is neither closed nor handed on before %s", w.v.Name(), where)
	}
	s.opened = value{}
}
