#!/usr/bin/env bash
# Runs tests of test/proof on Debian's own kernel, under QEMU. That gives them 9p, the
# kernel's FAT drivers, and a kernel older than most that run the suite. Needs root on
# Debian for amd64, and a path without spaces or commas.
#
#   qemu.sh DIR [TEST FLAGS]   from the module's root
#
# The kernel is only unpacked into DIR, so this machine's boot does not change. The
# guest has no network. It reads /usr and the checkout, and writes only below DIR.
set -euo pipefail

dir=$(realpath -m "${1:?usage: qemu.sh DIR [TEST FLAGS]}")
shift
export DEBIAN_FRONTEND=noninteractive PATH=$PATH:/usr/sbin:/sbin

install_tools() {
  command -v qemu-system-x86_64 cpio modprobe mkfs.ext4 mkfs.vfat mkfs.exfat strace xz | wc -l | grep -qx 8 && return
  apt-get update -qq
  apt-get install -y -qq --no-install-recommends qemu-system-x86 cpio kmod e2fsprogs dosfstools exfatprogs strace xz-utils
}

# unpack_kernel also fetches BusyBox, which as a package would rebuild this machine's initramfs.
unpack_kernel() {
  [ -e "${dir:?}/kernel/ready" ] && return
  rm -rf "${dir:?}/kernel"
  mkdir -p "${dir:?}/kernel"
  apt-get update -qq
  local image package
  image=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-(image|binary|modules)-[0-9]/ { print $2 }')
  (
    cd "${dir:?}/kernel"
    # shellcheck disable=SC2086 # There may be several.
    apt-get download -qq -o APT::Sandbox::User=root $image busybox-static
    for package in *.deb; do dpkg-deb --extract "$package" .; done
    rm ./*.deb
    [ -d lib/modules ] || ln -s usr/lib lib
    depmod --basedir . "$(ls lib/modules)"
    touch ready
  )
}

# make_initramfs holds BusyBox, the modules in the order to load them, and init.
make_initramfs() {
  local root=${work:?}/root kernel=${dir:?}/kernel module count=100
  mkdir -p "${root:?}"/{modules,usr,proc,sys,dev,etc,scratch,checkout,out}
  cp "$(find "$kernel" -type f -name busybox -perm -u+x -path '*bin/*' -print -quit)" "${root:?}/busybox"
  for module in $(modprobe --dirname "$kernel" --set-version "$(ls "${kernel:?}/lib/modules")" --show-depends --all \
    virtio_pci virtio_blk 9pnet_virtio 9p crc32c_generic ext4 loop overlay vfat exfat nls_cp437 nls_ascii nls_utf8 |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }'); do
    count=$((count + 1))
    xz --decompress --force --stdout "$module" >"${root:?}/modules/$count.ko"
  done
  for module in bin sbin lib lib64; do ln -s "usr/$module" "${root:?}/$module"; done
  cat >"${root:?}/init" <<EOF
#!/busybox sh
share() { /busybox mount -t 9p -o "trans=virtio,version=9p2000.L,msize=262144,\$3" "\$1" "\$2"; }
for module in /modules/*; do /busybox insmod "\$module" 2>/dev/null; done # Some want another processor.
/busybox mount -t proc proc /proc
/busybox mount -t sysfs sysfs /sys
/busybox mount -t devtmpfs dev /dev
/busybox mount -t ext4 /dev/vda /scratch
share usr /usr ro,cache=loose
share checkout /checkout ro,cache=loose
share out /out cache=mmap
export PATH=/usr/bin:/usr/sbin TMPDIR=/scratch HOME=/scratch/home TREESYNC_TEST_GUEST=1 TREESYNC_TEST_SKIP_NOTHING=1
cd /checkout/test/proof && /busybox uname -sr && /proof.test ${*@Q}
echo \$? >/out/status
/busybox poweroff -f
EOF
  chmod +x "${root:?}/init"
  CGO_ENABLED=0 go test -c -ldflags -w -o "${root:?}/proof.test" ./test/proof
  (cd "$root" && find . | cpio --quiet --create --format newc) >"${work:?}/initramfs"
}

# boot shares one folder twice, as "one" and "two", for the tests to mount.
# The processor is emulated, since KVM within a virtual machine may hang.
boot() {
  mkdir "${work:?}/out" "${work:?}/share"
  truncate --size 2G "${work:?}/scratch.img"
  mkfs.ext4 -q "${work:?}/scratch.img"
  local export=local,security_model=none,multidevs=remap
  timeout --foreground 10m qemu-system-x86_64 -accel tcg -cpu max -smp 2 -m 1G \
    -nodefaults -display none -serial stdio -no-reboot \
    -kernel "$(find "${dir:?}/kernel" -type f -name 'vmlinuz*' -print -quit)" -initrd "${work:?}/initramfs" \
    -append 'console=ttyS0 quiet loglevel=1 panic=-1' \
    -drive "file=${work:?}/scratch.img,format=raw,if=virtio,cache=unsafe" \
    -virtfs "$export,mount_tag=usr,path=/usr,readonly=on" \
    -virtfs "$export,mount_tag=checkout,path=$PWD,readonly=on" \
    -virtfs "$export,mount_tag=out,path=${work:?}/out" \
    -virtfs "$export,mount_tag=one,path=${work:?}/share" \
    -virtfs "$export,mount_tag=two,path=${work:?}/share" </dev/null
}

install_tools
unpack_kernel
work=$(mktemp -d "${dir:?}/run.XXXXXX")
trap 'rm -rf "${work:?}"' EXIT
make_initramfs "$@"
boot
[ "$(cat "${work:?}/out/status")" = 0 ]
