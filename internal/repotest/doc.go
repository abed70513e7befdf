// Package repotest has the tests of the repository as a whole: that the manual
// matches the code, and that imports run one way.
package repotest
