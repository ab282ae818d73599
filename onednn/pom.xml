<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.mezzo</groupId>
    <artifactId>mezzo-parent</artifactId>
    <version>0.3.0</version>
  </parent>

  <artifactId>mezzo-onednn</artifactId>
  <description>Matrix products on the CPU's bf16 and AMX units, through oneDNN</description>

  <properties>
    <dnnl.version>3.11-1.5.13</dnnl.version>
    <test.flags>-Xms256m -Xmx256m -XX:+AlwaysPreTouch</test.flags>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.mezzo</groupId>
      <artifactId>mezzo-kernels</artifactId>
    </dependency>
    <dependency>
      <groupId>org.bytedeco</groupId>
      <artifactId>dnnl</artifactId>
      <version>${dnnl.version}</version>
    </dependency>
    <dependency>
      <groupId>org.bytedeco</groupId>
      <artifactId>dnnl</artifactId>
      <version>${dnnl.version}</version>
      <classifier>linux-x86_64</classifier>
    </dependency>
    <dependency>
      <groupId>dev.mezzo</groupId>
      <artifactId>mezzo-testing</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
