package hdf5fuzz

/*
#cgo LDFLAGS: -Wl,--wrap=H5Iinc_ref -Wl,--wrap=H5Acreate2 -Wl,--wrap=H5Acreate_by_name -Wl,--wrap=H5Aopen
#cgo LDFLAGS: -Wl,--wrap=H5Aopen_by_idx -Wl,--wrap=H5Aopen_by_name -Wl,--wrap=H5Aget_create_plist
#cgo LDFLAGS: -Wl,--wrap=H5Aget_space -Wl,--wrap=H5Aget_type -Wl,--wrap=H5Dcreate2 -Wl,--wrap=H5Dcreate_anon
#cgo LDFLAGS: -Wl,--wrap=H5Dopen2 -Wl,--wrap=H5Dget_access_plist -Wl,--wrap=H5Dget_create_plist -Wl,--wrap=H5Dget_space
#cgo LDFLAGS: -Wl,--wrap=H5Dget_type -Wl,--wrap=H5Fcreate -Wl,--wrap=H5Fopen -Wl,--wrap=H5Freopen
#cgo LDFLAGS: -Wl,--wrap=H5Fget_access_plist -Wl,--wrap=H5Fget_create_plist -Wl,--wrap=H5Iget_file_id
#cgo LDFLAGS: -Wl,--wrap=H5Gcreate2 -Wl,--wrap=H5Gcreate_anon -Wl,--wrap=H5Gopen2 -Wl,--wrap=H5Gget_create_plist
#cgo LDFLAGS: -Wl,--wrap=H5Oopen -Wl,--wrap=H5Oopen_by_idx -Wl,--wrap=H5Rdereference2 -Wl,--wrap=H5Rget_region
#cgo LDFLAGS: -Wl,--wrap=H5Pcreate -Wl,--wrap=H5Pcopy -Wl,--wrap=H5Pdecode -Wl,--wrap=H5Pget_elink_fapl
#cgo LDFLAGS: -Wl,--wrap=H5Pget_virtual_srcspace -Wl,--wrap=H5Pget_virtual_vspace -Wl,--wrap=H5Screate
#cgo LDFLAGS: -Wl,--wrap=H5Screate_simple -Wl,--wrap=H5Scopy -Wl,--wrap=H5Sdecode -Wl,--wrap=H5Ecreate_stack
#cgo LDFLAGS: -Wl,--wrap=H5Eget_current_stack -Wl,--wrap=H5Tcreate -Wl,--wrap=H5Tcopy -Wl,--wrap=H5Topen2
#cgo LDFLAGS: -Wl,--wrap=H5Tarray_create2 -Wl,--wrap=H5Tenum_create -Wl,--wrap=H5Tvlen_create
#cgo LDFLAGS: -Wl,--wrap=H5Tget_create_plist -Wl,--wrap=H5Tget_member_type -Wl,--wrap=H5Tget_native_type
#cgo LDFLAGS: -Wl,--wrap=H5Tget_super -Wl,--wrap=H5Acreate1 -Wl,--wrap=H5Aopen_idx -Wl,--wrap=H5Aopen_name
#cgo LDFLAGS: -Wl,--wrap=H5Dcreate1 -Wl,--wrap=H5Dopen1 -Wl,--wrap=H5Gcreate1 -Wl,--wrap=H5Gopen1
#cgo LDFLAGS: -Wl,--wrap=H5Rdereference1 -Wl,--wrap=H5Tarray_create1 -Wl,--wrap=H5Topen1 -Wl,--wrap=H5Oopen_by_addr
#cgo LDFLAGS: -Wl,--wrap=H5Scombine_hyperslab -Wl,--wrap=H5Scombine_select -Wl,--wrap=H5Sselect_project_intersection
#cgo LDFLAGS: -Wl,--wrap=H5Oopen_by_token -Wl,--wrap=H5Ropen_attr -Wl,--wrap=H5Ropen_object -Wl,--wrap=H5Ropen_region
#cgo LDFLAGS: -Wl,--wrap=H5Tdecode -Wl,--wrap=H5Tdecode2 -Wl,--wrap=H5Tcomplex_create

void hdf5fuzz_count_ledgers(int change);
*/
import "C"

// countLedgers tells the C side how many ledgers want stacks.
func countLedgers(change int) { C.hdf5fuzz_count_ledgers(C.int(change)) }
