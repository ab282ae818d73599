<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.mezzo</groupId>
    <artifactId>mezzo-parent</artifactId>
    <version>0.3.0</version>
  </parent>

  <artifactId>mezzo-testing</artifactId>
  <description>Tensor generators, assertions and memory scopes for tests on JUnit 5 and jqwik</description>

  <dependencies>
    <dependency>
      <groupId>dev.mezzo</groupId>
      <artifactId>mezzo-amp</artifactId>
    </dependency>
    <!-- With their engines, so that this is the only dependency that a user's tests need. -->
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <scope>compile</scope>
    </dependency>
    <dependency>
      <groupId>net.jqwik</groupId>
      <artifactId>jqwik</artifactId>
      <scope>compile</scope>
    </dependency>
    <dependency>
      <groupId>org.junit.platform</groupId>
      <artifactId>junit-platform-launcher</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
