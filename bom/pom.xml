<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <!-- The build inherits from this file, and not the reverse, so that importing it manages nothing but Mezzo. -->
  <groupId>dev.mezzo</groupId>
  <artifactId>mezzo-bom</artifactId>
  <version>0.3.0</version>
  <packaging>pom</packaging>

  <description>One version for all of Mezzo's libraries</description>
  <licenses>
    <license>
      <name>Apache-2.0</name>
      <url>https://www.apache.org/licenses/LICENSE-2.0</url>
    </license>
  </licenses>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>dev.mezzo</groupId>
        <artifactId>mezzo-core</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.mezzo</groupId>
        <artifactId>mezzo-kernels</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.mezzo</groupId>
        <artifactId>mezzo-tensor</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.mezzo</groupId>
        <artifactId>mezzo-io</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.mezzo</groupId>
        <artifactId>mezzo-text</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.mezzo</groupId>
        <artifactId>mezzo-nn</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.mezzo</groupId>
        <artifactId>mezzo-amp</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.mezzo</groupId>
        <artifactId>mezzo-models</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.mezzo</groupId>
        <artifactId>mezzo-onednn</artifactId>
        <version>${project.version}</version>
      </dependency>
      <dependency>
        <groupId>dev.mezzo</groupId>
        <artifactId>mezzo-spark</artifactId>
        <version>${project.version}</version>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <build>
    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-clean-plugin</artifactId>
          <version>3.5.0</version>
        </plugin>
        <plugin>
          <artifactId>maven-install-plugin</artifactId>
          <version>3.2.0</version>
        </plugin>
        <plugin>
          <artifactId>maven-deploy-plugin</artifactId>
          <version>3.2.0</version>
        </plugin>
        <!-- Here because Maven looks up "spotless:" in the first project that it builds. -->
        <plugin>
          <groupId>com.diffplug.spotless</groupId>
          <artifactId>spotless-maven-plugin</artifactId>
          <version>3.11.0</version>
        </plugin>
      </plugins>
    </pluginManagement>
  </build>
</project>
