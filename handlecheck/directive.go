package handlecheck

import (
	"go/ast"
	"go/token"
)

// readDirectives finds the code that //handlecheck:ignore comments cover.
func (c *checker) readDirectives() {
	for _, file := range c.pass.Files {
		for _, group := range file.Comments {
			for _, comment := range group.List {
				d, ok := ast.ParseDirective(comment.Pos(), comment.Text)
				if !ok || d.Tool != "handlecheck" {
					continue
				}
				if d.Name != "ignore" || d.Args == "" {
					c.pass.Reportf(comment.Pos(), "malformed directive: want //handlecheck:ignore and a reason")
					continue
				}
				c.ignored = append(c.ignored, c.covered(file, group))
			}
		}
	}
}

// covered returns the function that a comment documents, the line that it
// trails, or else the line below it.
func (c *checker) covered(file *ast.File, group *ast.CommentGroup) span {
	lines := c.pass.Fset.File(group.Pos())
	lineOf := func(pos token.Pos) int { return lines.PositionFor(pos, false).Line }
	line := lineOf(group.End()) + 1
	for n := range ast.Preorder(file) {
		switch n := n.(type) {
		case *ast.FuncDecl:
			if n.Doc == group {
				return spanOf(n)
			}
		case ast.Expr, ast.Stmt:
			if n.Pos().IsValid() && lineOf(n.Pos()) == lineOf(group.Pos()) {
				line = lineOf(group.Pos())
			}
		}
	}
	start := func(line int) token.Pos {
		if line > lines.LineCount() {
			return file.FileEnd
		}
		return lines.LineStart(line)
	}
	return span{start(line), start(line + 1)}
}
