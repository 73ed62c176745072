// Package install tests Weft as it is installed: from the Debian package, from a
// git URL, and as the container image and the StatefulSet would run it.
//
// Each gets a root directory of its own, in a private network, so the machine is
// not changed. The tests have the build tag interop, and need root, dpkg, systemd's
// tools and git.
package install
