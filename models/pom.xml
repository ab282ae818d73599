<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.mezzo</groupId>
    <artifactId>mezzo-parent</artifactId>
    <version>0.3.0</version>
  </parent>

  <artifactId>mezzo-models</artifactId>
  <description>Pretrained models from Hugging Face folders: embedding, classifying, generating and fine-tuning</description>

  <properties>
    <!-- A damaged config must not be able to ask for much memory. -->
    <test.flags>-Xmx256m</test.flags>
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
    <dependency>
      <groupId>dev.mezzo</groupId>
      <artifactId>mezzo-text</artifactId>
    </dependency>
    <dependency>
      <groupId>dev.mezzo</groupId>
      <artifactId>mezzo-testing</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
