#!/bin/busybox sh
# A virtual machine's first process. It joins the read-only root (vda), the scratch disk (vdb)
# and the image's top layer into one throwaway root.
set -eu
/bin/busybox --install -s /bin
export PATH=/bin
trap 'echo "deskfleet: the initrd failed while $step"; reboot -f' EXIT

step="mounting /proc and /dev"
mkdir -p /dev /proc /lower /scratch /merged
mount -t proc proc /proc
mount -t devtmpfs -o nosuid devtmpfs /dev

for module in /modules/*; do
    step="loading $module"
    insmod "$module"
done

step="waiting for the disks vda and vdb"
tries=600
until [ -b /dev/vda ] && [ -b /dev/vdb ]; do
    tries=$((tries - 1))
    [ $tries -gt 0 ]
    usleep 50000
done

step="mounting the root disk"
mount -t ext4 -o ro /dev/vda /lower

# The disk is blank and is never used again, so it needs no zeroing, journal or flushes.
step="formatting the scratch disk"
mount -o bind /dev /lower/dev
chroot /lower /usr/sbin/mkfs.ext4 -qF -b 4096 -m 0 -O ^has_journal,^resize_inode \
    -E nodiscard,assume_storage_prezeroed=1 /dev/vdb
umount /lower/dev
mount -t ext4 -o noatime,nobarrier /dev/vdb /scratch

step="mounting the overlay"
cp -a /layer /scratch/upper
mkdir /scratch/work
mount -t overlay -o nosuid,nodev,noatime,lowerdir=/lower,upperdir=/scratch/upper,workdir=/scratch/work \
    overlay /merged
mount -o move /dev /merged/dev
mount -t proc -o nosuid,nodev,noexec proc /merged/proc
exec switch_root /merged /usr/sbin/deskfleet-init
