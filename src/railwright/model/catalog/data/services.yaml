# What a cluster depends on, in the order that it comes up. Where the first seven run follows from
# `services.servers` and `services.oob_servers`; for the others, `runs_on` is only the usual place.
services:
  oob-dhcp:
    purpose: Addresses and zero-touch provisioning for switches, BMCs and facility equipment
    runs_on: operator
    arm: Not concerned
    upstream_lost: Unaffected
  oob-dns:
    purpose: Names of BMCs and management ports
    runs_on: operator
    arm: Not concerned
    upstream_lost: The cluster's own names still resolve; others while they are cached
  oob-time:
    purpose: Time for switches and BMCs
    runs_on: operator
    arm: Not concerned
    upstream_lost: The servers agree among themselves, and drift together
  dhcp:
    purpose: Addresses for booting nodes
    runs_on: support
    boots: true
    arm: Arm UEFI clients get a boot file of their own
    upstream_lost: Unaffected
  dns:
    purpose: Names of nodes and support servers
    runs_on: support
    boots: true
    arm: Not concerned
    upstream_lost: The cluster's own names still resolve; others while they are cached
  time:
    purpose: Time for nodes
    runs_on: support
    boots: true
    arm: chrony is packaged for aarch64
    upstream_lost: The servers agree among themselves, and drift together
  boot:
    purpose: Boot loaders and operating system images, over TFTP and HTTP
    runs_on: support
    needs: [dhcp]
    boots: true
    arm: Needs aarch64 loaders, images and storage clients
    upstream_lost: Unaffected, if the images are held locally
  identity:
    purpose: Accounts and logins
    runs_on: outside
    arm: Its agent must be built for aarch64
    upstream_lost: New logins fail; keep a local account for the operators
  pki:
    purpose: Certificates of hosts, BMCs and APIs
    runs_on: outside
    arm: Its agent must be built for aarch64
    upstream_lost: Certificates hold until they expire
  registry:
    purpose: Container images and packages
    runs_on: outside
    needs: [pki]
    boots: true
    arm: Images need a linux/arm64 variant
    upstream_lost: Only what is cached starts; a mirror on the support servers avoids that
  telemetry:
    purpose: Metrics and logs of nodes and switches
    runs_on: support
    needs: [time]
    arm: Exporters must be built for aarch64
    upstream_lost: Collection goes on; alerts do not leave the site
  scheduler:
    purpose: Slurm or Kubernetes
    runs_on: support
    needs: [dns, time, identity]
    arm: Its node agents must be built for aarch64
    upstream_lost: Running jobs go on
  subnet-manager:
    purpose: Routes and partitions of the InfiniBand fabric, from UFM or OpenSM
    runs_on: operator
    boots: true
    arm: Not concerned
    upstream_lost: Unaffected
  nvos:
    purpose: The operating system of the NVLink switches
    runs_on: nvlink-switches
    boots: true
    arm: Not concerned
    upstream_lost: Unaffected
  nvlink-subnet-manager:
    purpose: Routes within an NVLink domain
    runs_on: nvlink-switches
    needs: [nvos]
    boots: true
    arm: Not concerned
    upstream_lost: Unaffected
  fabric-manager:
    purpose: Joins GPUs to their NVLink partition
    runs_on: nvlink-switches
    needs: [nvlink-subnet-manager]
    boots: true
    arm: Not concerned
    upstream_lost: Unaffected
  nmx-c:
    purpose: Control of NVLink partitions, and their telemetry
    runs_on: nvlink-switches
    needs: [nvos]
    boots: true
    arm: Not concerned
    upstream_lost: Unaffected
  nmx-m:
    purpose: One API over the NVLink domains
    runs_on: support
    needs: [nmx-c]
    arm: Not concerned
    upstream_lost: Partitions stay as they are
  imex:
    purpose: GPU memory shared between the nodes of an NVLink partition
    runs_on: nodes
    needs: [fabric-manager]
    arm: Comes with NVIDIA's aarch64 driver
    upstream_lost: Unaffected
