// Package disk keeps an HDF5 file as a series of commits. It owns the
// descriptor, the lock, and every byte that goes to or comes from the disk.
//
// These rules make a crash at any instant leave exactly one commit:
//
//  1. Between commits, no byte of the last commit changes. A write below its end
//     is held back (held.go). A write past its end goes to the file at once, where no
//     HDF5 program looks.
//  2. A commit appends the held bytes to the file as a log (log.go), syncs,
//     applies them, syncs, and removes the log (commit.go).
//  3. So if any byte of a log has been applied, the log and everything before it
//     are whole on the disk, and recovery finishes it. If none has, the file is
//     still its last commit, and the log is ignored.
//  4. Removing the log needs no sync. If a power cut brings it back, it is
//     either damaged or applied already; and the next commit syncs before it
//     changes anything.
//
// Terms used in this package:
//
//   - The medium is where the bytes are: a descriptor, or memory.
//   - The tape stores the held bytes. It becomes the body of the log.
//   - Padding is the zeros that a small log leaves at the end of an open file.
//   - The margin is disk space that is set aside for the next commit (room.go).
//   - A draft is a file that Create has made. It may be about to replace another.
//   - The mark is the superblock's flags that say "open for writing".
//
// The disk is trusted to write a sector of 512 bytes whole or not at all, and to
// keep what has been synced, including the name of a new file.
//
// Because the log is inside the file, it follows the file through a rename, a
// link or a copy, and it needs nothing of the folder.
package disk
