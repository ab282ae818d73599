<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>dev.mezzo</groupId>
    <artifactId>mezzo-parent</artifactId>
    <version>0.3.0</version>
  </parent>

  <artifactId>mezzo-tensor</artifactId>
  <description>Tensors, operations, autograd and memory scopes</description>

  <dependencies>
    <dependency>
      <groupId>dev.mezzo</groupId>
      <artifactId>mezzo-kernels</artifactId>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <executions>
          <execution>
            <id>default-testCompile</id>
            <configuration>
              <compileSourceRoots>
                <root>${project.build.testSourceDirectory}</root>
                <root>${testing.sources}</root>
              </compileSourceRoots>
              <testExcludes>
                <exclude>Autocast*.java</exclude>
              </testExcludes>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
