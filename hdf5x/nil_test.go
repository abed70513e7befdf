package hdf5x_test

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/safehandle/safehandle/handle"
	"github.com/safehandle/safehandle/hdf5x"
)

// takesObject has each function with an object among its parameters.
var takesObject = map[string]any{
	"Append": hdf5x.Append[int], "Attr": hdf5x.Attr[int], "Blocks": hdf5x.Blocks[int],
	"CreateDataset": hdf5x.CreateDataset[int], "FillValue": hdf5x.FillValue[int],
	"LoadAttrs": hdf5x.LoadAttrs, "SaveAttrs": hdf5x.SaveAttrs,
	"Read": hdf5x.Read[int], "ReadDataset": hdf5x.ReadDataset[int], "ReadInto": hdf5x.ReadInto[int],
	"ReadRegion": hdf5x.ReadRegion[int], "ReadSlice": hdf5x.ReadSlice,
	"ReadStrided": hdf5x.ReadStrided[int], "ReadStridedInto": hdf5x.ReadStridedInto[int],
	"Write": hdf5x.Write[int], "WriteDataset": hdf5x.WriteDataset[int], "WriteStrided": hdf5x.WriteStrided[int],
	"WriteSlice": func(d *hdf5x.Dataset) error { return hdf5x.WriteSlice(d, []int64{1}, nil, nil) },
}

var absentObjects = []hdf5x.Object{
	(*hdf5x.File)(nil), (*hdf5x.Group)(nil), (*hdf5x.Dataset)(nil), (*hdf5x.NamedType)(nil),
	new(hdf5x.File), new(hdf5x.Group), new(hdf5x.Dataset), new(hdf5x.NamedType),
}

func TestNilAndZeroObjectsActAsClosed(t *testing.T) {
	for _, o := range absentObjects {
		for m, call := range reflect.ValueOf(o).Methods() {
			want := handle.ErrClosed
			if m.Name == "Close" || m.Name == "Discard" {
				want = nil
			}
			wantResults(t, fmt.Sprintf("%#v.%s", o, m.Name), call.Call(arguments(call)), want)
		}
	}

	calls := make(map[string]reflect.Value)
	for _, name := range functionsTakingObjects(t) {
		if calls[name] = reflect.ValueOf(takesObject[name]); !calls[name].IsValid() {
			t.Fatalf("takesObject lacks %s", name)
		}
	}
	wantEqual(t, len(calls), len(takesObject))
	if hdf5x.Version() != "" { // the methods of open objects, too
		f := newFile(t)
		for _, o := range []hdf5x.Object{
			f, must(f.CreateGroup("g")), must(hdf5x.CreateDataset[int](f, "d")), must(f.CreateNamedType("t", hdf5x.TypeFor[int]())),
		} {
			for m, call := range reflect.ValueOf(o).Methods() {
				calls[fmt.Sprintf("%T.%s", o, m.Name)] = call
			}
		}
	}
	for name, call := range calls {
		args := arguments(call)
		for i := range args {
			param := call.Type().In(i)
			if !param.Implements(reflect.TypeFor[hdf5x.Object]()) {
				continue
			}
			wantResults(t, name+" of nil", call.Call(args), handle.ErrClosed)
			for _, o := range absentObjects {
				if args[i] = reflect.ValueOf(o); args[i].Type().AssignableTo(param) {
					wantResults(t, fmt.Sprintf("%s of %#v", name, o), call.Call(args), handle.ErrClosed)
				}
			}
		}
	}
}

// arguments returns ones that call would accept, except that objects and callbacks are nil.
func arguments(call reflect.Value) (args []reflect.Value) {
	for param := range call.Type().Ins() {
		arg := reflect.Zero(param)
		for _, v := range []any{"name", context.Background(), &struct{ N int }{}} {
			if reflect.TypeOf(v).AssignableTo(param) {
				arg = reflect.ValueOf(v)
			}
		}
		args = append(args, arg)
	}
	if call.Type().IsVariadic() {
		return args[:len(args)-1]
	}
	return args
}

// wantResults requires an error that matches want, or else a zero value. An iterator must yield that error once.
func wantResults(t *testing.T, call string, results []reflect.Value, want error) {
	t.Helper()
	switch last := results[len(results)-1]; {
	case last.Type() == reflect.TypeFor[error]():
		if err, _ := last.Interface().(error); !errors.Is(err, want) {
			t.Errorf("%s gave the error %v; want %v", call, err, want)
		}
	case last.Kind() == reflect.Func:
		yields := 0
		for _, err := range last.Seq2() {
			yields++
			wantResults(t, call, []reflect.Value{err}, want)
		}
		wantEqual(t, yields, 1)
	case !last.IsZero():
		t.Errorf("%s gave %v; want zero", call, last)
	}
}

// functionsTakingObjects reads the source, since reflection cannot list functions.
func functionsTakingObjects(t *testing.T) (names []string) {
	isObject := func(p *ast.Field) bool {
		return slices.Contains([]string{"Object", "Container", "*File", "*Group", "*Dataset", "*NamedType"}, types.ExprString(p.Type))
	}
	for _, path := range must(filepath.Glob("*.go")) {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		check(t, err)
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Recv == nil && f.Name.IsExported() && slices.ContainsFunc(f.Type.Params.List, isObject) {
				names = append(names, f.Name.Name)
			}
		}
	}
	return names
}

func TestErrorOfANilFileNamesNoFile(t *testing.T) {
	wantEqual(t, (*hdf5x.File)(nil).SetAttr("a", 1).Error(), `hdf5x: set attribute "a": handle: closed`)
}
