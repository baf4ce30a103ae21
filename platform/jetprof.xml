<?xml version="1.0" encoding="UTF-8"?>
<!--
  jetprof's settings. It reads ~/.config/jetprof/jetprof.xml, or else /etc/jetprof/jetprof.xml.
  A variable (JETPROF_SPOOL_SIZE for <spool-size>) beats this file, and a flag beats both.
  The values below are examples: move a line out of its comment to use it.
-->
<jetprof>
  <!-- What is collected. The device's name is its host name and serial number unless set here.
  <device>robot-7</device>
  <collect>gpu</collect>
  <overhead>1</overhead>
  <graph-detail>false</graph-detail>
  <cupti>/usr/local/cuda/extras/CUPTI/lib64/libcupti.so</cupti>
  <frame>infer</frame>
  <deadline>infer=33ms</deadline>
  <tag>site=warehouse-2</tag>
  <window>1s</window>
  <budget>32kB/s</budget>
  -->

  <!-- Sensors. In a container, sysroot is where the host's files are mounted.
  <sysroot>/</sysroot>
  <board-file>carrier.xml</board-file>
  <sensor-period>100ms</sensor-period>
  -->

  <!-- Streaming to a host that runs jetprof-recv. The spool holds data while it is out of reach.
  <send>laptop.local</send>
  <token-file>token</token-file>
  <encrypt>true</encrypt>
  <spool>/var/lib/jetprof/spool</spool>
  <spool-size>256MB</spool-size>
  <backlog-rate>256kB/s</backlog-rate>
  -->

  <!-- The daemon. Members of the group may attach programs to it and control it.
  <out>/var/lib/jetprof/captures</out>
  <socket>/var/lib/jetprof-attach/jetprof.sock</socket>
  <group>video</group>
  -->

  <!-- Capture files, for both the daemon and jetprof-recv: when a new one is started, and when old
       ones are deleted. Unless set, the daemon keeps 1GB and jetprof-recv keeps everything.
  <rotate-size>64MB</rotate-size>
  <rotate-time>1h</rotate-time>
  <retention>30d</retention>
  <retention-size>50GB</retention-size>
  -->

  <!-- jetprof-recv.
  <listen>0.0.0.0</listen>
  <http>127.0.0.1</http>
  <read-token-file>read-token</read-token-file>
  <recv-out>/var/lib/jetprof-recv/captures</recv-out>
  -->
</jetprof>
