<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.mezzo</groupId>
    <artifactId>mezzo-parent</artifactId>
    <version>0.2.0</version>
  </parent>

  <artifactId>mezzo-models</artifactId>
  <description>The example models</description>

  <properties>
    <!-- Nothing is exported to users. -->
    <maven.javadoc.skip>true</maven.javadoc.skip>
  </properties>

  <dependencies>
    <dependency>
      <groupId>dev.mezzo</groupId>
      <artifactId>mezzo-amp</artifactId>
    </dependency>
    <dependency>
      <groupId>dev.mezzo</groupId>
      <artifactId>mezzo-io</artifactId>
    </dependency>
  </dependencies>
</project>
