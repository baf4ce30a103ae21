<boards>
  <board name="Jetson TX2 NX" compatible="p3636-" total="VDD_IN" input="VDD_IN"/>
  <board name="Jetson TX2 4GB" compatible="p3489-0888 lightning" total="VDD_IN" input="VDD_IN"/>
  <board name="Jetson TX2i" compatible="p3489-0000 storm" total="VDD_IN" input="VDD_IN"/>
  <board name="Jetson TX2" compatible="p3310- p2771- quill" total="VDD_IN" input="VDD_IN"/>
  <family name="Jetson TX2 family" soc="tegra186" gpu="17000000.gp10b" zones="bcpu mcpu"
          throttle="95.5"/>
</boards>
