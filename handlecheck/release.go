package handlecheck

import (
	"go/ast"
	"go/types"
	"regexp"
	"slices"
	"strings"
)

// This file finds a borrowed value that its callback releases, which the handle
// will then do a second time.

var (
	plainlyReleases = regexp.MustCompile(`^(_Cfunc_)?(Close|[fF]ree)$`)
	mayRelease      = regexp.MustCompile(`(?i)close|free|release|destroy|dispose|delete|finalize`)
	takesReference  = regexp.MustCompile(`(?i)retain|acquire|ref$`)
)

// findReleases notes the functions that this package's handles are released with.
func (c *checker) findReleases() {
	for cur := range c.root.Preorder((*ast.CallExpr)(nil)) {
		k := c.resolve(cur.Node().(*ast.CallExpr))
		if k.fn == nil || !isHandleObject(k.fn, "Own", "Adopt", "New", "NewOn") {
			continue
		}
		at := slices.IndexFunc(parameters(k.fn), func(p *types.Var) bool { return p.Name() == "release" })
		if at < 0 || at >= len(k.args) {
			continue
		}
		c.noteReleases(k.args[at].expr)
	}
}

func (c *checker) noteReleases(n ast.Node) {
	c.mentions(n, func(obj types.Object) bool {
		if fn, ok := obj.(*types.Func); ok && !c.releases[fn.Origin()] && mayRelease.MatchString(fn.Name()) {
			c.releases[fn.Origin()] = true
			if decl := c.decls[fn.Origin()]; decl != nil {
				c.noteReleases(decl.Body)
			}
		}
		return false
	})
}

// frees reports whether fn, given only a raw value, releases it.
func (c *checker) frees(fn *types.Func, asReceiver bool) bool {
	if asReceiver {
		return fn.Name() != "Detach" && slices.Contains(closerNames, fn.Name())
	}
	return plainlyReleases.MatchString(fn.Name()) || c.releases[fn.Origin()]
}

func (c *checker) reportRelease(at ast.Node, lender string, fn *types.Func) {
	name := strings.Replace(fn.Name(), "_Cfunc_", "C.", 1)
	c.report(at, "value borrowed from %s is released by %s, and its handle will release it again: close the handle instead", lender, name)
}

// checkReleases reports a callback that releases its borrowed value. It skips one
// that may have added a native reference first.
func (b *borrowing) checkReleases(body *ast.BlockStmt, lender string) {
	if b.mentions(body, func(obj types.Object) bool {
		_, isFunc := obj.(*types.Func)
		return isFunc && takesReference.MatchString(obj.Name())
	}) {
		return
	}
	for n := range ast.Preorder(body) {
		e, ok := n.(*ast.CallExpr)
		if !ok {
			continue
		}
		if k := b.resolve(e); k.fn != nil && len(k.args) > 0 && len(e.Args) <= 1 {
			last := len(k.args) - 1
			if b.isWhollyBorrowed(k.args[last].expr) && b.frees(k.fn, k.isReceiver(last)) {
				b.reportRelease(e, lender, k.fn)
			}
		}
	}
}

// isWhollyBorrowed reports whether e is a lent value, and not a field of one.
func (b *borrowing) isWhollyBorrowed(e ast.Expr) bool {
	switch e := ast.Unparen(e).(type) {
	case *ast.CallExpr:
		return b.isConversion(e) && b.isWhollyBorrowed(e.Args[0])
	case *ast.Ident, *ast.IndexExpr:
		return b.taintOfExpr(e) == borrowed
	}
	return false
}

// checkNamedCallback reports a callback that is itself a release, as in h.Use(syscall.Close).
func (c *checker) checkNamedCallback(callback ast.Expr, lender string) {
	selector, isSelector := callback.(*ast.SelectorExpr)
	if fn := c.funcNamedBy(callback); fn != nil && c.frees(fn, isSelector && c.isSelection(selector, types.MethodExpr)) {
		c.reportRelease(callback, lender, fn)
	}
}
