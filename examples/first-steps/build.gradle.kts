plugins { application }

repositories { mavenLocal(); mavenCentral() }

dependencies { implementation("dev.mezzo:mezzo-amp:0.3.0") }

application {
    mainClass = "example.Circle"
    applicationDefaultJvmArgs = listOf("--add-modules=jdk.incubator.vector", "--enable-native-access=ALL-UNNAMED")
}

if (file("src/main/java/module-info.java").exists()) {
    application {
        mainModule = "example"
        applicationDefaultJvmArgs = listOf("--enable-native-access=dev.mezzo.core,dev.mezzo.kernels")
    }
}
