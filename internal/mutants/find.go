package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// A cleanup is one call that can be switched off.
type cleanup struct {
	pkg        string // its package's name
	file       string
	short      string // file, from the module's root
	line       int
	start, end int // offsets of the call, with any defer or go before it
	form       form
	function   string
	callee     string
	ordinal    int // from 1, among the function's calls of callee
}

// name stays the same when lines move.
func (c cleanup) name() string { return c.short + ": " + c.call() }

func (c cleanup) String() string { return fmt.Sprintf("%s:%d: %s", c.short, c.line, c.call()) }

func (c cleanup) call() string {
	if c.ordinal > 1 {
		return fmt.Sprintf("%s #%d in %s", c.callee, c.ordinal, c.function)
	}
	return c.callee + " in " + c.function
}

// cleansUp matches Close, Tclose, closeAll and H5Idec_ref, but not closed.
var cleansUp = regexp.MustCompile(`(?i:close|release|discard|destroy|reclaim|unpin|unmap|unref|dec_?ref)([^a-z]|$)|free([^a-z]|$)|^Free$|^drop$|^Remove`)

func findCleanups(patterns []string) (all []cleanup, err error) {
	const mode = packages.NeedName | packages.NeedFiles | packages.NeedImports | packages.NeedModule | packages.NeedTypes | packages.NeedTypesInfo
	pkgs, err := packages.Load(&packages.Config{Mode: mode}, patterns...)
	if err != nil {
		return nil, err
	}
	if packages.PrintErrors(pkgs) > 0 {
		return nil, errors.New("the packages do not build")
	}
	slices.SortFunc(pkgs, func(a, b *packages.Package) int { return strings.Compare(a.PkgPath, b.PkgPath) })
	for _, p := range pkgs {
		f := &finder{pkg: p, fset: token.NewFileSet()}
		if err := f.search(); err != nil {
			return nil, err
		}
		all = append(all, f.found...)
	}
	return all, nil
}

// A finder reads one package as it was written, and not as cgo rewrites it.
type finder struct {
	pkg   *packages.Package
	fset  *token.FileSet
	info  types.Info
	found []cleanup
}

// Import makes a finder a [types.Importer].
func (f *finder) Import(path string) (*types.Package, error) {
	if p := f.pkg.Imports[path]; p != nil {
		return p.Types, nil
	}
	return nil, fmt.Errorf("no package %s", path)
}

func (f *finder) search() error {
	var files []*ast.File
	for _, name := range f.pkg.GoFiles {
		file, err := parser.ParseFile(f.fset, name, nil, 0)
		if err != nil {
			return err
		}
		files = append(files, file)
	}
	f.info = types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Uses: map[*ast.Ident]types.Object{}}
	config := types.Config{Importer: f, FakeImportC: true, Error: func(error) {}}
	_, _ = config.Check(f.pkg.PkgPath, f.fset, files, &f.info) // it builds, so the errors are about C's types

	for _, file := range files {
		for _, decl := range file.Decls {
			ast.PreorderStack(decl, nil, func(n ast.Node, stack []ast.Node) bool {
				if call, ok := n.(*ast.CallExpr); ok && f.isCleanup(call) {
					f.add(call, stack)
				}
				return true
			})
		}
	}
	return nil
}

func (f *finder) isCleanup(call *ast.CallExpr) bool {
	name, _ := call.Fun.(*ast.Ident)
	if selector, ok := call.Fun.(*ast.SelectorExpr); ok {
		name = selector.Sel
	}
	switch callee := f.info.Uses[name].(type) {
	case *types.Builtin:
		return false
	case *types.Func:
		if path.Base(callee.FullName()) == "handle.Scope).Add" {
			return true
		}
	}
	return name != nil && cleansUp.MatchString(name.Name)
}

// add notes call, unless its result is one that a mutant cannot make up.
func (f *finder) add(call *ast.CallExpr, stack []ast.Node) {
	c := cleanup{pkg: f.pkg.Name, callee: types.ExprString(call.Fun), function: declName(stack[0]), form: usesError}
	var node ast.Node = call
	switch parent := stack[len(stack)-1]; parent.(type) {
	case *ast.DeferStmt, *ast.GoStmt:
		node, c.form = parent, postponed
	case *ast.ExprStmt:
		c.form = statement
	default:
		if f.info.TypeOf(call) != types.Universe.Lookup("error").Type() {
			return
		}
	}
	start := f.fset.PositionFor(node.Pos(), false)
	c.file, c.line, c.start, c.end = start.Filename, start.Line, start.Offset, start.Offset+int(node.End()-node.Pos())
	c.short = strings.TrimPrefix(c.file, f.pkg.Module.Dir+string(filepath.Separator))
	c.ordinal = 1
	for _, other := range f.found {
		if other.file == c.file && other.function == c.function && other.callee == c.callee {
			c.ordinal++
		}
	}
	f.found = append(f.found, c)
}

func declName(decl ast.Node) string {
	fn, ok := decl.(*ast.FuncDecl)
	switch {
	case !ok:
		return "a variable's value"
	case fn.Recv == nil:
		return fn.Name.Name
	}
	return strings.TrimPrefix(types.ExprString(fn.Recv.List[0].Type), "*") + "." + fn.Name.Name
}
