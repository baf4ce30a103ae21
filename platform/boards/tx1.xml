<boards>
  <board name="Jetson Nano" compatible="p3448- p3450- jetson-nano"
         total="POM_5V_IN" input="POM_5V_IN"/>
  <board name="Jetson TX1" compatible="p2180- p2371-2180 jetson-cv jetson-tx1"
         total="VDD_IN" input="VDD_IN"/>
  <family name="Jetson Nano or TX1" soc="tegra210" gpu="57000000.gpu" rails="POM_5V_IN"/>
</boards>
